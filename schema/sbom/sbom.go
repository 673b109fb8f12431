// Package sbom reads CycloneDX and SPDX documents in JSON, and lists their
// packages as the matcher takes them.
package sbom

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vulnstream/vulnstream/schema/formats/upstream"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/text"
)

// MaxBytes is the size of the largest SBOM that is read.
const MaxBytes = 64 << 20

// ErrNotSBOM marks valid JSON that is no SBOM of any known kind.
var ErrNotSBOM = errors.New("not a CycloneDX or SPDX SBOM: it has neither bomFormat nor spdxVersion")

// Document is what an SBOM lists.
type Document struct {
	// Name is that of its subject, such as an image.
	Name string
	// Components has each package once, in the SBOM's order. It is never empty.
	Components []match.Query
	// Listed counts the packages with their repeats.
	Listed int
	// Warnings say what could not be used.
	Warnings []string
}

// file has the members of every kind of JSON that Read takes or can name, so
// that one pass reads any of them.
type file struct {
	cycloneDX
	spdx

	// A DSSE envelope, an in-toto statement, and the reply of GitHub's API.
	Payload   string         `json:"payload"`
	Subjects  jsontext.Value `json:"subject"`
	Predicate jsontext.Value `json:"predicate"`
	SBOM      jsontext.Value `json:"sbom"`

	Graph        present `json:"@graph"`
	Artifacts    present `json:"artifacts"`
	ArtifactName present `json:"ArtifactName"`
}

// present is set if a member is there, whatever it holds.
type present bool

func (p *present) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	*p = true
	return d.SkipValue()
}

// Read reads an SBOM, bare or inside an attestation, whose signature it does not check.
func Read(data []byte) (Document, error) {
	if len(data) > MaxBytes {
		return Document{}, fmt.Errorf("an SBOM may have at most %d MiB", MaxBytes>>20)
	}
	const wrappers = 2 // an envelope around a statement
	list, err := read(data, wrappers)
	if err != nil {
		return Document{}, err
	}
	return list.document()
}

func read(data []byte, wrappers int) (*inventory, error) {
	f, odd, err := upstream.Decode[file](data)
	if err != nil {
		return nil, cmp.Or(notJSON(data), err)
	}
	var list *inventory
	switch {
	case strings.EqualFold(f.Format, "CycloneDX"):
		list = f.cycloneDX.inventory()
	case strings.HasPrefix(f.Version, "SPDX-3"), bool(f.Graph) && bytes.Contains(data, []byte("spdx.org/rdf/3")):
		return nil, unsupported("SPDX 3")
	case f.Version != "":
		list = f.spdx.inventory()
	case bool(f.Artifacts):
		return nil, errors.New("this is Syft's own JSON: write the SBOM with `syft -o cyclonedx-json`, or convert it with `syft convert FILE -o cyclonedx-json`")
	case bool(f.ArtifactName):
		return nil, errors.New("this is a report in Trivy's own JSON: write the SBOM with `trivy --format cyclonedx`")
	case wrappers > 0:
		return f.unwrap(wrappers - 1)
	default:
		return nil, ErrNotSBOM
	}
	for _, o := range odd {
		if holdsPackages.MatchString(string(o.At)) {
			return nil, fmt.Errorf("the SBOM's packages cannot be read: %s", text.Line(o.String()))
		}
	}
	if len(odd) > 0 {
		list.warn("%d of the SBOM's values have the wrong type and were skipped; the first: %s", len(odd), odd[0])
	}
	return list, nil
}

var holdsPackages = regexp.MustCompile(`/(components|packages)(/\d+)?$`)

func (f *file) unwrap(wrappers int) (*inventory, error) {
	switch {
	case f.Payload != "":
		// DSSE allows either alphabet, with or without padding.
		payload, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(f.Payload))
		if err != nil {
			return nil, fmt.Errorf("the envelope's payload is not base64: %w", err)
		}
		list, err := read(payload, wrappers)
		if err == nil {
			list.warn("the SBOM is in a signed envelope, whose signature was not checked")
		}
		return list, err
	case f.Predicate != nil:
		list, err := read(f.Predicate, 0)
		if err == nil {
			list.attestedOf(f.Subjects)
		}
		return list, err
	case f.SBOM != nil:
		return read(f.SBOM, 0)
	}
	return nil, ErrNotSBOM
}

func unsupported(kind string) error {
	return fmt.Errorf("this is %s, which is not read: write the SBOM as CycloneDX or SPDX 2 in JSON, as `syft -o cyclonedx-json` and `trivy --format cyclonedx` do", kind)
}

// otherEncodings tell files that are not JSON by how they start.
var otherEncodings = []struct {
	kind  string
	start *regexp.Regexp
}{
	{"XML", regexp.MustCompile(`^\s*<`)},
	{"SPDX's tag-value format", regexp.MustCompile(`(?m)^SPDXVersion:`)},
	{"YAML", regexp.MustCompile(`(?m)^(spdxVersion|SPDXID|bomFormat):`)},
}

// notJSON names the encoding of a file that is not JSON, if it is a known one.
func notJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("\x1f\x8b")) || bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\x28\xb5\x2f\xfd")) {
		return errors.New("this file is compressed: unpack the SBOM first")
	}
	head, _ := upstream.Text(data[:min(len(data), 4096)]) // it may end inside a character
	if bytes.IndexByte(head[:min(len(head), 2)], 0) >= 0 {
		return errors.New("this looks like UTF-16 with no byte-order mark: save the SBOM as UTF-8")
	}
	for _, other := range otherEncodings {
		if other.start.Match(head) {
			return unsupported(other.kind)
		}
	}
	return nil
}
