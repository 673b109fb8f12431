package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vulnstream/vulnstream/schema/formats/openvex"
	"github.com/vulnstream/vulnstream/schema/formats/upstream"
	"github.com/vulnstream/vulnstream/schema/gate"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/sbom"
)

const maxInputBytes = sbom.MaxBytes

// identifier matches the start of what names a component, as no file's name does.
var identifier = regexp.MustCompile(`^\s*(?i:pkg|cpe|sha256):`)

// joined matches a list of purls, which would be read as one package that nothing affects.
var joined = regexp.MustCompile(`\S[\s,;]+(?i:pkg|cpe):`)

// inputs is what match's arguments list.
type inputs struct {
	sbom.Document
	isSBOM bool
	// path is that of the last file, from the working folder if it is inside it.
	path string
}

func readInputs(ctx context.Context, args []string) (all inputs, err error) {
	for _, arg := range args {
		if identifier.MatchString(arg) {
			all.Components = append(all.Components, match.Query{Purl: arg})
			continue
		}
		in, err := parseFile(ctx, arg, maxInputBytes, readComponents)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return all, fmt.Errorf("%.200q is not a package URL, such as pkg:npm/lodash@4.17.20, and no such file exists", arg)
		case err != nil:
			return all, err
		case in.isSBOM && len(args) > 1:
			return all, fmt.Errorf("%s is an SBOM, which must be the only argument: run match once for each", fileName(arg))
		case arg != "-":
			in.path = relative(arg)
		}
		in.Components = append(all.Components, in.Components...)
		all = in
	}
	for _, q := range all.Components {
		if !all.isSBOM && joined.MatchString(q.Purl) {
			return all, fmt.Errorf("%.200q is several purls: give each as an argument, or on a line, of its own", q.Purl)
		}
	}
	return all, nil
}

func relative(path string) string {
	here, _ := os.Getwd() // without it, Rel fails
	if inside, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(inside) {
		return inside
	}
	return filepath.Clean(path)
}

// readComponents reads a purl a line, apart from blanks and # comments, or else an SBOM.
func readComponents(data []byte) (in inputs, err error) {
	text, err := upstream.Text(data)
	if err != nil {
		return in, err
	}
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = bytes.TrimSpace(line); len(line) == 0 || line[0] == '#' {
			continue
		}
		if in.Components == nil && !identifier.Match(line) {
			in.isSBOM = true
			if in.Document, err = sbom.Read(data); err != nil && isWord(line) {
				err = fmt.Errorf("%.200q is not a package URL, such as pkg:npm/lodash@4.17.20, nor the start of an SBOM", line)
			}
			return in, err
		}
		if in.Components = append(in.Components, match.Query{Purl: string(line)}); len(in.Components) > match.MaxComponents {
			return in, fmt.Errorf("it has more than %d purls", match.MaxComponents)
		}
	}
	if in.Components == nil {
		return in, errors.New("it has no purl and no SBOM")
	}
	return in, nil
}

// isWord matches a line that was more likely meant as a package than as a document.
var isWord = regexp.MustCompile(`^[\w@][!-~]*$`).Match

// readIgnores reads the files of --ignore.
func readIgnores(ctx context.Context, paths []string) (all []gate.Ignore, err error) {
	for _, path := range paths {
		ignores, err := parseFile(ctx, path, gate.MaxIgnoreBytes, gate.ReadIgnores)
		if err != nil {
			return nil, fmt.Errorf("--ignore: %w", err)
		}
		all = append(all, ignores...)
	}
	return all, nil
}

// readOwnWord reads the values of --vex and --weight.
func readOwnWord(ctx context.Context, paths, weights []string) (vex []jsontext.Value, trust match.Trust, err error) {
	if trust, err = match.ParseTrust(weights); err != nil {
		return nil, nil, fmt.Errorf("--weight: %w", err)
	}
	for _, path := range paths {
		document, err := parseFile(ctx, path, maxInputBytes, readVEX)
		if err != nil {
			return nil, nil, fmt.Errorf("--vex: %w", err)
		}
		vex = append(vex, document)
	}
	return vex, trust, nil
}

// readVEX checks a document here, where an error can name its file.
func readVEX(data []byte) (document jsontext.Value, err error) {
	if _, err := (openvex.Format{}).Normalize("", data); err != nil {
		return nil, err
	}
	text, err := upstream.Text(data)
	if err == nil { // a request cannot carry a name that is repeated
		err = upstream.Malformed(json.Unmarshal(text, &document, jsontext.AllowInvalidUTF8(true)))
	}
	return document, err
}

func fileName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// parseFile reads a file, or standard input for "-", and names it in any error.
func parseFile[T any](ctx context.Context, path string, limit int64, parse func([]byte) (T, error)) (result T, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return result, err
		}
		defer file.Close()
	}
	data, err := io.ReadAll(interruptible(ctx, io.LimitReader(file, limit+1)))
	if err != nil {
		return result, err
	}
	if int64(len(data)) > limit {
		return result, fmt.Errorf("%s is larger than %d MiB", fileName(path), limit>>20)
	}
	if result, err = parse(data); err != nil {
		return result, fmt.Errorf("%s: %w", fileName(path), err)
	}
	return result, nil
}

// interruptible returns a reader of r that fails as soon as ctx ends.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	out, in := io.Pipe()
	context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}
