package claims

import (
	"time"

	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/fact"
)

// Claims travel as JSON, but for their facts, which are nearly all of a bulk
// load. Each of those is written as the strings in which it differs from the
// one before, and then its other fields.

func textsOf(f *fact.Fact) [14]*string {
	a := &f.Applicability
	return [...]*string{
		(*string)(&f.Product), &a.Fixed, &a.Platform.Release, &a.Platform.Stream, &a.Introduced, &f.Vulnerability, (*string)(&f.Severity.Level),
		&f.Issuer, (*string)(&a.Scheme), &a.IntroducedExclusive, &a.LastAffected, (*string)(&f.Status), &f.Justification, (*string)(&f.Severity.Basis),
	}
}

// encode also returns about how many bytes the claims would have as JSON.
func encode(all []*event.Claims) (body []byte, weight int) {
	const factWeight = 256
	w := column.Writer(nil).Count(len(all))
	for _, claims := range all {
		rest := *claims
		rest.Set.Facts = nil
		w = w.Text(string(canonical.Encode(rest))).Count(len(claims.Set.Facts))
		last := textsOf(&fact.Fact{})
		for i := range claims.Set.Facts {
			f := &claims.Set.Facts[i]
			texts, differing := textsOf(f), uint64(0)
			for j, text := range texts {
				if *text != *last[j] {
					differing |= 1 << j
				}
			}
			w, last = w.Uint(differing), texts
			for j, text := range texts {
				if differing&(1<<j) != 0 {
					w = w.Text(*text)
				}
			}
			w = w.Text(f.Severity.Score.String()).Uint(uint64(f.Stated.UnixMicro() - time.Time{}.UnixMicro())).
				Texts(f.Applicability.Versions).Count(len(f.Applicability.Conditions))
			for _, c := range f.Applicability.Conditions {
				w = w.Text(string(c.Kind), c.Value)
			}
		}
		weight += factWeight * len(claims.Set.Facts)
	}
	return w, weight + len(w)
}

func decode(body []byte) (all []*event.Claims, err error) {
	r := column.NewReader(body)
	all = make([]*event.Claims, r.Count())
	for i := range all {
		claims, err := canonical.Decode[event.Claims]([]byte(r.Text()))
		if err != nil {
			return nil, err
		}
		var f fact.Fact
		texts := textsOf(&f)
		claims.Set.Facts = column.ReadList(&r, func() fact.Fact {
			differing := r.Uint()
			for j, text := range texts {
				if differing&(1<<j) != 0 {
					*text = r.Text()
				}
			}
			f.Severity.Score = r.Decimal()
			f.Stated = time.UnixMicro(int64(r.Uint()) + time.Time{}.UnixMicro()).UTC()
			f.Applicability.Versions = r.Texts()
			f.Applicability.Conditions = column.ReadList(&r, func() fact.Condition {
				return fact.Condition{Kind: fact.ConditionKind(r.Text()), Value: r.Text()}
			})
			return f
		})
		all[i] = &claims
	}
	return all, r.Close()
}
