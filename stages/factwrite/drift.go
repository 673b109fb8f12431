package factwrite

import (
	"context"
	"fmt"
	"slices"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
)

// Drift reports each way in which the stored records differ from the claims.
// It writes nothing.
func (h Handler) Drift(ctx context.Context, normalized []event.Normalized, report func(string)) error {
	ledgers, err := h.load(ctx, normalized)
	if err != nil {
		return err
	}
	for _, n := range normalized {
		stored := ledgers[n.Row].stored
		want := stored.after(n)
		if canonical.Hash(stored.row) != canonical.Hash(want.row) {
			report(fmt.Sprintf("record %s: its stored advisory is not what its document says", n.Record))
		}
		if !slices.Equal(stored.refusals, want.refusals) {
			report(fmt.Sprintf("record %s: its stored refusals are not those of its document", n.Record))
		}
		if !slices.Equal(stored.scores, want.scores) {
			report(fmt.Sprintf("record %s: its stored scores are not those of its document", n.Record))
		}
		for _, wanted := range want.facts.rows {
			switch row := stored.facts.find(wanted.ID); {
			case row == nil:
				report(fmt.Sprintf("record %s: fact %s is missing", n.Record, wanted.ID))
			case row.Compare(wanted.Subject) != 0 || row.Value != wanted.Value:
				report(fmt.Sprintf("record %s: fact %s is not what its document says", n.Record, wanted.ID))
			}
		}
		for _, row := range stored.facts.without(want.facts) {
			report(fmt.Sprintf("record %s: fact %s is not in its document", n.Record, row.ID))
		}
	}
	return nil
}
