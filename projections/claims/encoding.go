package claims

import (
	"reflect"

	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/fact"
)

// Claims travel in a compact form, but for their rare parts, which are JSON. Each fact is
// written as the strings in which it differs from the one before, and then its other fields.

func textsOf(f *fact.Fact) [14]*string {
	a := &f.Applicability
	return [...]*string{
		(*string)(&f.Product), &a.Fixed, &a.Platform.Release, &a.Platform.Stream, &a.Introduced, &f.Vulnerability, (*string)(&f.Severity.Level),
		&f.Issuer, (*string)(&a.Scheme), &a.IntroducedExclusive, &a.LastAffected, (*string)(&f.Status), &f.Justification, (*string)(&f.Severity.Basis),
	}
}

// encode appends the claims to w, and also returns about how many bytes they would have as JSON.
func encode(w column.Writer, all []*event.Claims) (body []byte, weight int) {
	const factWeight = 256
	w = w.Count(len(all))
	for _, claims := range all {
		rare := *claims
		rare.Document, rare.Set.Advisory, rare.Set.Coverage, rare.Set.Facts = canonical.Digest{}, advisory.Advisory{}, nil, nil
		var encoded []byte
		if !reflect.ValueOf(&rare).Elem().IsZero() {
			encoded = canonical.Encode(rare)
		}
		w = w.Text(string(encoded), string(claims.Document[:])).Advisory(&claims.Set.Advisory).Areas(claims.Set.Coverage).Count(len(claims.Set.Facts))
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
			w = w.Text(f.Severity.Score.String()).Time(f.Stated).Texts(f.Applicability.Versions).Conditions(f.Applicability.Conditions)
		}
		weight += factWeight * len(claims.Set.Facts)
	}
	return w, weight + len(w)
}

func decode(body []byte) (all []*event.Claims, err error) {
	r := column.NewReader(body)
	all = make([]*event.Claims, r.Count())
	for i := range all {
		var claims event.Claims
		if rare := r.Text(); rare != "" {
			if claims, err = canonical.Decode[event.Claims]([]byte(rare)); err != nil {
				return nil, err
			}
		}
		copy(claims.Document[:], r.Text())
		claims.Set.Advisory, claims.Set.Coverage = r.Advisory(), r.Areas()
		var f fact.Fact
		texts := textsOf(&f)
		claims.Set.Facts = column.ReadList(&r, func() fact.Fact {
			differing := r.Uint()
			for j, text := range texts {
				if differing&(1<<j) != 0 {
					*text = r.Text()
				}
			}
			f.Severity.Score, f.Stated, f.Applicability.Versions, f.Applicability.Conditions = r.Decimal(), r.Time(), r.Texts(), r.Conditions()
			return f
		})
		all[i] = &claims
	}
	return all, r.Close()
}
