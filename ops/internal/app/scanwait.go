package app

import (
	"context"
	"slices"
	"time"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/stages/scans"
)

// AwaitUnattendedScans waits, inside AssistScans, until the feeds have all the events that are due.
// What a long-running process will see to needs no waiting for.
func (h *Hub) AwaitUnattendedScans(ctx context.Context) error {
	partitions := make([]int, tenants.Partitions)
	for i := range partitions {
		partitions[i] = i
	}
	return pipeline.Poll(ctx, func() (bool, error) {
		workers, err := lease.Live(ctx, h.Scans)
		if err != nil || slices.ContainsFunc(workers, func(w lease.Presence) bool { return w.Job == watched.Stage && !w.Standby }) {
			return true, err
		}
		heads, err := scans.Heads(ctx, h.client)
		if err != nil {
			return false, err
		}
		if lag, err := scans.Lag(ctx, h.Scans, heads, partitions); err != nil || lag == nil || *lag > 0 {
			return false, err
		}
		agenda, err := watched.ReadAgenda(ctx, h.Scans, partitions, time.Now())
		return !agenda.Due && len(agenda.Unread)+len(agenda.Expired) == 0, err
	})
}
