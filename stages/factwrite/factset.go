package factwrite

import (
	"slices"

	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/product"
)

// factSet is the facts of one record. The zero value is empty.
type factSet struct {
	rows []facts.Row
	// byID is made when it is first needed, which in a first load is never.
	byID map[canonical.Digest]*facts.Row
}

// find returns the fact that has an id, or nil.
func (s *factSet) find(id canonical.Digest) *facts.Row {
	if s.byID == nil && len(s.rows) > 0 {
		s.byID = make(map[canonical.Digest]*facts.Row, len(s.rows))
		for i := range s.rows {
			s.byID[s.rows[i].ID] = &s.rows[i]
		}
	}
	return s.byID[id]
}

// without returns, in order of id, the facts that the other set lacks.
func (s *factSet) without(other *factSet) (rows []*facts.Row) {
	for i := range s.rows {
		if other.find(s.rows[i].ID) == nil {
			rows = append(rows, &s.rows[i])
		}
	}
	slices.SortFunc(rows, func(a, b *facts.Row) int { return a.ID.Compare(b.ID) })
	return rows
}

// products returns those that the facts are on, in order.
func (s *factSet) products() []product.Key {
	keys := make([]product.Key, len(s.rows))
	for i := range s.rows {
		keys[i] = s.rows[i].Product
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
