package column

import (
	"time"

	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/coverage"
	"github.com/vulnstream/vulnstream/schema/decimal"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/severity"
)

// Decimal reads a number that was added as its text.
func (r *Reader) Decimal() (d decimal.Decimal) {
	if text := r.Text(); text != "" {
		var err error
		if d, err = decimal.Parse(text); err != nil {
			r.fail()
		}
	}
	return d
}

var zeroTime = time.Time{}.UnixMicro()

// Time adds a time to the microsecond, as formats.Instant leaves it. The zero time takes one byte.
func (w Writer) Time(t time.Time) Writer { return w.Int(t.UnixMicro() - zeroTime) }

// Time reads a time in UTC.
func (r *Reader) Time() time.Time { return time.UnixMicro(r.Int() + zeroTime).UTC() }

// Severity adds a rating.
func (w Writer) Severity(s severity.Severity) Writer {
	return w.Word(string(s.Level), string(s.Basis)).Text(s.Score.String())
}

// Severity reads a rating.
func (r *Reader) Severity() severity.Severity {
	return severity.Severity{Level: severity.Level(r.Word()), Basis: severity.Basis(r.Word()), Score: r.Decimal()}
}

// Conditions adds a fact's conditions.
func (w Writer) Conditions(all []fact.Condition) Writer {
	w = w.Count(len(all))
	for _, c := range all {
		w = w.Word(string(c.Kind), c.Value)
	}
	return w
}

// Conditions reads a fact's conditions.
func (r *Reader) Conditions() []fact.Condition {
	return ReadList(r, func() fact.Condition { return fact.Condition{Kind: fact.ConditionKind(r.Word()), Value: r.Word()} })
}

// Advisory adds a record's metadata.
func (w Writer) Advisory(a *advisory.Advisory) Writer {
	w = w.Text(string(a.Kind)).Texts(a.Vulnerabilities).Texts(a.Aliases).Texts(a.Covers).Flag(a.Withdrawn).Text(a.Summary).Count(len(a.CVSS))
	for _, c := range a.CVSS {
		w = w.Text(c.Vector, c.Score.String())
	}
	w = w.Texts(a.CWEs).Texts(a.References).Count(len(a.Symbols))
	for _, s := range a.Symbols {
		w = w.Text(string(s.Product), s.Path).Texts(s.Names)
	}
	return w.Time(a.Published).Time(a.Modified)
}

// Advisory reads a record's metadata.
func (r *Reader) Advisory() advisory.Advisory {
	return advisory.Advisory{
		Content: advisory.Content{
			Kind: advisory.Kind(r.Text()), Vulnerabilities: r.Texts(), Aliases: r.Texts(), Covers: r.Texts(), Withdrawn: r.Uint() != 0, Summary: r.Text(),
			CVSS: ReadList(r, func() advisory.CVSS { return advisory.CVSS{Vector: r.Text(), Score: r.Decimal()} }),
			CWEs: r.Texts(), References: r.Texts(),
			Symbols: ReadList(r, func() advisory.Symbols {
				return advisory.Symbols{Product: product.Key(r.Text()), Path: r.Text(), Names: r.Texts()}
			}),
		},
		Published: r.Time(), Modified: r.Time(),
	}
}

// Areas adds what a record speaks for.
func (w Writer) Areas(areas []coverage.Area) Writer {
	w = w.Count(len(areas))
	for _, a := range areas {
		w = w.Word(a.Ecosystem, a.Release, a.Stream, string(a.Depth))
	}
	return w
}

// Areas reads what a record speaks for.
func (r *Reader) Areas() []coverage.Area {
	return ReadList(r, func() coverage.Area {
		return coverage.Area{Ecosystem: r.Word(), Release: r.Word(), Stream: r.Word(), Depth: coverage.Depth(r.Word())}
	})
}
