// Package scan defines a tenant's scans, findings and policy, and the events of its feed.
package scan

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/vulnstream/vulnstream/schema/text"
)

// Tenant is a team's id, as ParseTenant leaves it.
type Tenant string

// The longest names.
const (
	MaxTenantBytes  = 64
	MaxProjectBytes = 200
)

// ParseTenant trims an id and puts it in lower case.
func ParseTenant(id string) (Tenant, error) {
	if id = strings.TrimSpace(id); id == "" || len(strings.ToLower(id)) > MaxTenantBytes || !text.Plain(id) {
		return "", fmt.Errorf("a tenant's id must be plain text of 1 to %d bytes", MaxTenantBytes)
	}
	return Tenant(strings.ToLower(id)), nil
}

// StreamPrefix starts the name of every tenant's stream.
const StreamPrefix = "scanner.scans.tenant."

// Stream names the tenant's feed. In hex, no id can be a wildcard or reach into another's subjects.
func (t Tenant) Stream() string { return StreamPrefix + hex.EncodeToString([]byte(t)) }

var imageDigest = regexp.MustCompile(`^(?:sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$`)

// ParseImage returns an image's digest in lower case. It may follow a repository and "@".
func ParseImage(reference string) (string, error) {
	digest := strings.ToLower(strings.TrimSpace(reference[strings.LastIndexByte(reference, '@')+1:]))
	if !imageDigest.MatchString(digest) {
		return "", fmt.Errorf("%.100q is not an image's digest: sha256: and 64 hex digits, or sha512: and 128. A tag can move, so give it as a project's name", reference)
	}
	return digest, nil
}

// Target is what is watched: an image, or a project, whose image is the digest of its latest SBOM.
type Target struct {
	Image   string `json:"imageDigest"`
	Project string `json:"project,omitempty"`
}

// ParseTarget takes an image's digest or a project's name, but not both.
func ParseTarget(image, project string) (t Target, err error) {
	switch t.Project = strings.TrimSpace(project); {
	case (strings.TrimSpace(image) == "") == (t.Project == ""):
		return t, errors.New("give either an image's digest or a project's name")
	case t.Project == "":
		t.Image, err = ParseImage(image)
	case t.Project == "/": // no path can carry it
		err = errors.New("a project's name must be more than a slash")
	case len(t.Project) > MaxProjectBytes || !text.Plain(t.Project) || imageDigest.MatchString(strings.ToLower(t.Project)):
		err = fmt.Errorf("a project's name must be plain text of at most %d bytes, and not a digest", MaxProjectBytes)
	}
	return t, err
}

// Name stays the same while a project's SBOMs replace each other.
func (t Target) Name() string {
	if t.Project != "" {
		return t.Project
	}
	return t.Image
}
