// Package column converts between the schema's types and narrow table columns.
package column

import (
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/decimal"
)

// Digest is a bytea that holds a digest. NULL is the zero digest.
type Digest canonical.Digest

// ScanBytes implements pgtype.BytesScanner.
func (d *Digest) ScanBytes(v []byte) error {
	if *d = (Digest{}); v != nil && len(v) != len(d) {
		return fmt.Errorf("a stored digest has %d bytes", len(v))
	}
	copy(d[:], v)
	return nil
}

// Bytes returns a digest's column value.
func Bytes(d canonical.Digest) []byte {
	if d.IsZero() {
		return nil
	}
	return d[:]
}

// Digests returns digests as the value of a bytea array.
func Digests(all []canonical.Digest) [][]byte {
	out := make([][]byte, len(all))
	for i := range all {
		out[i] = all[i][:]
	}
	return out
}

// Time is a timestamptz in UTC. NULL is the zero time.
type Time time.Time

// ScanTimestamptz implements pgtype.TimestamptzScanner.
func (t *Time) ScanTimestamptz(v pgtype.Timestamptz) error {
	*t = Time(v.Time.UTC())
	return nil
}

// Decimal is text that holds a number, and is empty for none.
type Decimal decimal.Decimal

// ScanText implements pgtype.TextScanner.
func (d *Decimal) ScanText(v pgtype.Text) error {
	if *d = (Decimal{}); v.String == "" {
		return nil
	}
	parsed, err := decimal.Parse(v.String)
	*d = Decimal(parsed)
	return err
}

// JSON returns a scan target that decodes text into v. Empty text leaves v alone.
func JSON[T any](v *T) pgtype.BytesScanner { return jsonTarget[T]{v} }

type jsonTarget[T any] struct{ value *T }

func (t jsonTarget[T]) ScanBytes(v []byte) (err error) {
	if len(v) > 0 {
		*t.value, err = canonical.Decode[T](v)
	}
	return err
}

// List returns a list as JSON, or empty text for an empty one.
func List[T any](list []T) []byte {
	if len(list) == 0 {
		return []byte{}
	}
	return canonical.Encode(list)
}

// JSONOrder returns one SQL expression that sorts by columns of plain text, each
// in the byte order of its JSON strings, whatever the database's collation.
func JSONOrder(names ...string) string {
	return `(to_json(` + strings.Join(names, `)::text || to_json(`) + `)::text) COLLATE "C"`
}
