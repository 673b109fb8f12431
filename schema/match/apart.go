package match

import (
	"slices"

	"github.com/vulnstream/vulnstream/schema/product"
)

// Version rises when the same knowledge gives other verdicts, or a query other Products.
const Version = 1

// Epochs says what it means that an RPM's version has no epoch.
type Epochs string

// The meanings. With neither, epochs count as stated if any RPM of the request has one.
const (
	EpochsStated  Epochs = "stated"  // it is zero
	EpochsOmitted Epochs = "omitted" // it is not known
)

// inquire returns the inquiry on a query, with the names to look up, unless nothing in it is usable.
func (r *run) inquire(query Query, result *Result) *inquiry {
	q := &inquiry{run: r, result: result, epochsSaid: query.Epochs}
	if !q.identify(query) {
		return nil
	}
	q.enclose(query)
	q.names = q.findNames()
	r.anyEpoch = r.anyEpoch || q.isRPM() && hasEpoch(q.Version)
	return q
}

func (q *inquiry) statesEpochs() bool {
	return q.epochsSaid == EpochsStated || q.epochsSaid == "" && q.anyEpoch
}

// Part is a query that has the same answer alone, or among any others, as it had in its request.
type Part struct {
	Query
	// Products are those on which a statement can bear on it. Around are those that only Within and PartlyWithin add.
	Products, Around []product.Key
}

// Apart takes a request's components apart.
func Apart(queries []Query) []Part {
	r := &run{enclosingNames: map[string][]name{}}
	parts, inquiries := make([]Part, len(queries)), make([]*inquiry, len(queries))
	for i, query := range queries {
		parts[i].Query, inquiries[i] = query, r.inquire(query, &Result{})
	}
	for i, q := range inquiries {
		if q == nil {
			continue
		}
		p := &parts[i]
		if q.isRPM() {
			if p.Epochs = EpochsOmitted; q.statesEpochs() {
				p.Epochs = EpochsStated
			}
		}
		for _, n := range q.names {
			p.Products = append(p.Products, n.Key)
		}
		for j, around := range q.enclosures {
			if j < q.givenEnclosures {
				p.Around = append(p.Around, around.Key)
			} else {
				p.Products = append(p.Products, around.Key)
			}
		}
		p.Products = slices.Compact(slices.Sorted(slices.Values(p.Products)))
	}
	return parts
}
