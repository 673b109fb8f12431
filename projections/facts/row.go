package facts

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/packed"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/version"
)

// Row is one revision of a fact.
type Row struct {
	Record int64
	// Since is the observation that began the revision.
	Since int64
	ID    canonical.Digest
	fact.Fact
}

// Columns lists a Row's columns in the order that Scan reads, and ColumnCount counts them.
const (
	Columns     = `record, since, id, vulnerability, product, issuer, release, builds, says`
	ColumnCount = 9
)

// packedVersions is the length from which a set of versions is compressed. Some list thousands of tags.
const packedVersions = 32

func optionalTexts(a *fact.Applicability) [5]*string {
	return [...]*string{&a.Introduced, &a.IntroducedExclusive, &a.Fixed, &a.LastAffected, &a.Platform.Stream}
}

// After a bit for each of the optional texts, these say what else a builds column has.
const (
	hasConditions = 1 << (5 + iota)
	hasVersions
	hasPackedVersions
)

func (r *Row) appendTo(rows *postgres.Rows) *postgres.Rows {
	var room [256]byte
	rows.Row().BigInt(r.Record).BigInt(r.Since).Bytes(r.ID[:]).Text(r.Vulnerability, string(r.Product), r.Issuer, r.Applicability.Platform.Release)
	rows.Bytes(appendBuilds(room[:0], &r.Applicability))
	says := column.Writer(room[:0]).Word(string(r.Status), r.Justification).Severity(r.Severity)
	return rows.Bytes(says.Time(r.Stated))
}

// appendBuilds adds all of an applicability but its release.
func appendBuilds(w column.Writer, a *fact.Applicability) column.Writer {
	texts, has := optionalTexts(a), uint64(0)
	for i, text := range texts {
		if *text != "" {
			has |= 1 << i
		}
	}
	if len(a.Conditions) > 0 {
		has |= hasConditions
	}
	if len(a.Versions) >= packedVersions {
		has |= hasPackedVersions
	} else if len(a.Versions) > 0 {
		has |= hasVersions
	}
	w = w.Uint(has).Word(string(a.Scheme))
	for _, text := range texts {
		if *text != "" {
			w = w.Text(*text)
		}
	}
	if has&hasConditions != 0 {
		w = w.Conditions(a.Conditions)
	}
	if has&hasVersions != 0 {
		w = w.Texts(a.Versions)
	} else if has&hasPackedVersions != 0 {
		w = w.Text(string(packed.Pack(column.Writer(nil).Texts(a.Versions))))
	}
	return w
}

func readBuilds(in *column.Reader, a *fact.Applicability) error {
	has := in.Uint()
	a.Scheme = version.Scheme(in.Word())
	for i, text := range optionalTexts(a) {
		if has&(1<<i) != 0 {
			*text = in.Text()
		}
	}
	if has&hasConditions != 0 {
		a.Conditions = in.Conditions()
	}
	if has&hasVersions != 0 {
		a.Versions = in.Texts()
	} else if has&hasPackedVersions != 0 {
		data, err := packed.Unpack([]byte(in.Text()))
		versions := column.NewReader(data)
		a.Versions = versions.Texts()
		return cmp.Or(err, versions.Close())
	}
	return nil
}

// Scan reads a row that starts with Columns, and passes any others to more.
func (r *Row) Scan(row pgx.CollectableRow, more ...any) error {
	if row.FieldDescriptions()[0].Format != pgx.BinaryFormatCode {
		return errors.New("facts can be read only in PostgreSQL's binary format")
	}
	if err := r.decode(row.RawValues()); err != nil {
		return fmt.Errorf("a stored fact is damaged (%w): run rebuild", err)
	}
	if len(more) == 0 {
		return nil
	}
	return row.Scan(append(make([]any, ColumnCount, ColumnCount+len(more)), more...)...)
}

// decode makes one allocation for a usual fact, where the driver would make one for each string.
func (r *Row) decode(values [][]byte) error {
	*r = Row{Record: int64(binary.BigEndian.Uint64(values[0])), Since: int64(binary.BigEndian.Uint64(values[1]))}
	var room [512]byte
	w := column.Writer(room[:0])
	for _, text := range values[3:7] {
		w = append(w.Count(len(text)), text...)
	}
	in := column.NewReader(append(append(w, values[7]...), values[8]...))
	r.Vulnerability, r.Product, r.Issuer, r.Applicability.Platform.Release = in.Text(), product.Key(in.Text()), in.Text(), in.Text()
	err := readBuilds(&in, &r.Applicability)
	r.Value = fact.Value{Status: fact.Status(in.Word()), Justification: in.Word(), Severity: in.Severity(), Stated: in.Time()}
	return cmp.Or(err, in.Close(), (*column.Digest)(&r.ID).ScanBytes(values[2]))
}

func scan(row pgx.CollectableRow) (r Row, err error) {
	err = r.Scan(row)
	return r, err
}
