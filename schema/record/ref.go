// Package record decides which of a record's observed documents is in force.
package record

import (
	"cmp"
	"errors"
	"strings"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/text"
)

// Ref names a record: what its source revises as one unit.
type Ref struct {
	Source string `json:"source"`
	ID     string `json:"id"`
}

func (r Ref) String() string { return r.Source + "/" + r.ID }

// AppendJSON appends r as canonical.Encode would write it.
func (r Ref) AppendJSON(b []byte) []byte {
	return canonical.Open(b).Text("source", r.Source).Text("id", r.ID).Close()
}

// Compare orders records by source, then id.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Source, other.Source), cmp.Compare(r.ID, other.ID))
}

// MaxIDBytes bounds the id of a record or a vulnerability.
const MaxIDBytes = 256

// UnreadablePrefix starts every id that UnreadableID makes.
const UnreadablePrefix = "unreadable:"

// ErrUnusableID is the reason to refuse a document whose id is not usable.
var ErrUnusableID = errors.New("the record's id is missing, too long or has a control character")

// UsableID reports whether upstream's id can name a record.
func UsableID(id string) bool {
	return id != "" && len(id) <= MaxIDBytes && text.Plain(id) && !strings.HasPrefix(id, UnreadablePrefix)
}

// UnreadableID names the record that retains a document with no usable id.
func UnreadableID(document canonical.Digest) string { return UnreadablePrefix + document.Hex()[:16] }

// Unreadable reports whether r was named by UnreadableID.
func (r Ref) Unreadable() bool { return strings.HasPrefix(r.ID, UnreadablePrefix) }
