package facts

import (
	"cmp"
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/decimal"
	"github.com/vulnstream/vulnstream/schema/fact"
)

// ColumnCount is the number of Columns.
const ColumnCount = 21

// Scan reads a row that starts with Columns, and passes any others to more.
func (r *Row) Scan(row pgx.CollectableRow, more ...any) error {
	if row.FieldDescriptions()[0].Format != pgx.BinaryFormatCode {
		return errors.New("facts can be read only in PostgreSQL's binary format")
	}
	if err := r.Decode(row.RawValues()); err != nil || len(more) == 0 {
		return err
	}
	return row.Scan(append(make([]any, ColumnCount, ColumnCount+len(more)), more...)...)
}

// Decode reads Columns from values in PostgreSQL's binary format. It makes one
// allocation for a usual fact, where the driver would make some twenty.
func (r *Row) Decode(values [][]byte) (err error) {
	const firstText, conditions, versions, stated = 3, 18, 19, 20
	r.Record, r.Since = int64(binary.BigEndian.Uint64(values[0])), int64(binary.BigEndian.Uint64(values[1]))
	var score string
	a := &r.Applicability
	texts := [conditions - firstText]*string{
		&r.Vulnerability, (*string)(&r.Product), &r.Issuer, (*string)(&a.Scheme),
		&a.Introduced, &a.IntroducedExclusive, &a.Fixed, &a.LastAffected, &a.Platform.Release, &a.Platform.Stream,
		(*string)(&r.Status), &r.Justification, (*string)(&r.Severity.Level), (*string)(&r.Severity.Basis), &score,
	}
	size := 0
	for _, v := range values[firstText:conditions] {
		size += len(v)
	}
	var all strings.Builder
	all.Grow(size)
	for i, text := range &texts {
		start := all.Len()
		all.Write(values[firstText+i])
		*text = all.String()[start:]
	}
	r.Severity.Score, r.Stated, a.Conditions, a.Versions = decimal.Decimal{}, time.Time{}, nil, nil
	if score != "" {
		r.Severity.Score, err = decimal.Parse(score)
	}
	if v := values[stated]; v != nil {
		r.Stated = time.UnixMicro(int64(binary.BigEndian.Uint64(v)) + postgres.Year2000).UTC()
	}
	if v := values[conditions]; len(v) > 0 && err == nil {
		a.Conditions, err = canonical.Decode[[]fact.Condition](v)
	}
	if v := values[versions]; len(v) > 0 && err == nil {
		a.Versions, err = canonical.DecodeTexts(v)
	}
	return cmp.Or(err, (*column.Digest)(&r.ID).ScanBytes(values[2]))
}
