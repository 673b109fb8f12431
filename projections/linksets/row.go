package linksets

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/linkset"
	"github.com/vulnstream/vulnstream/schema/product"
)

// Row is one linkset.
type Row struct {
	fact.Issue
	linkset.Summary
	// Contributions are in order of record. They tell which records moved the
	// linkset, however changes coalesce.
	Contributions []Contribution `json:"-"`
}

// Contribution is a short hash of one record's facts in a linkset.
type Contribution struct {
	Record int64
	Hash   uint64
}

const columns = `vulnerability, product, hash, summary`

// slot is the start of an issue's digest, as a number that sorts as the digest does. Issues may share one.
func slot(key canonical.Digest) int64 { return int64(binary.BigEndian.Uint64(key[:]) ^ 1<<63) }

func counters(c *linkset.StatusCounts) [5]*int {
	return [...]*int{&c.Affected, &c.NotAffected, &c.Fixed, &c.UnderInvestigation, &c.Unknown}
}

func (r *Row) appendTo(rows *postgres.Rows, key canonical.Digest, w column.Writer) {
	rows.Row().BigInt(slot(key)).Text(r.Vulnerability, string(r.Product)).Bytes(r.Hash[:]).Bytes(r.appendSummary(w))
}

func (r *Row) appendSummary(w column.Writer) column.Writer {
	counts := counters(&r.Statuses)
	given := len(counts)
	for given > 0 && *counts[given-1] == 0 { // most linksets have only the first
		given--
	}
	w = w.Count(given)
	for _, n := range counts[:given] {
		w = w.Count(*n)
	}
	w = w.Count(len(r.Issuers)).Word(r.Issuers...).Severity(r.Severity).Count(len(r.Fixes))
	var last linkset.Fix
	for _, f := range r.Fixes { // a distribution's releases often share a fix, or the start of one
		w, last = w.Change(last.Version, f.Version).Word(f.Platform.Release, f.Platform.Stream), f
	}
	w = w.Count(len(r.Conflicts))
	for _, c := range r.Conflicts {
		w = w.Text(string(c.Kind)).Word(c.Platform.Release, c.Platform.Stream).Texts(c.Issuers)
	}
	w = w.Count(len(r.Contributions))
	for _, c := range r.Contributions {
		w = w.Uint(uint64(c.Record)).Hash(c.Hash)
	}
	return w
}

func (r *Row) readSummary(data []byte) error {
	in := column.NewReader(data)
	platform := func() fact.Platform { return fact.Platform{Release: in.Word(), Stream: in.Word()} }
	counts := counters(&r.Statuses)
	for _, n := range counts[:min(in.Count(), len(counts))] {
		*n = int(in.Uint())
		r.Facts += *n
	}
	r.Issuers, r.Severity = column.ReadList(&in, in.Word), in.Severity()
	var last linkset.Fix
	r.Fixes = column.ReadList(&in, func() linkset.Fix {
		last = linkset.Fix{Version: in.Change(last.Version), Platform: platform()}
		return last
	})
	r.Conflicts = column.ReadList(&in, func() linkset.Conflict {
		return linkset.Conflict{Kind: linkset.ConflictKind(in.Text()), Platform: platform(), Issuers: in.Texts()}
	})
	r.Contributions = column.ReadList(&in, func() Contribution { return Contribution{Record: int64(in.Uint()), Hash: in.Hash()} })
	return in.Close()
}

func scan(row pgx.CollectableRow) (r Row, err error) {
	values := row.RawValues()
	r.Vulnerability, r.Product = string(values[0]), product.Key(values[1])
	if err := cmp.Or((*column.Digest)(&r.Hash).ScanBytes(values[2]), r.readSummary(values[3])); err != nil {
		return r, fmt.Errorf("a stored linkset is damaged (%w): run rebuild", err)
	}
	return r, nil
}
