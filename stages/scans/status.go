package scans

import (
	"context"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/streams"
)

// HeadsIn is Heads for an operator's command, which has the hub's database. It fills in only the bounds.
func HeadsIn(ctx context.Context, hub postgres.DB) (heads []streams.State, err error) {
	for _, stream := range Inputs() {
		bounds, err := outbox.Bounds(ctx, hub, stream.Name)
		if err != nil {
			return nil, err
		}
		heads = append(heads, streams.State{Bounds: bounds})
	}
	return heads, nil
}

// Status returns that of the findings stage, with its lag up to the heads. It is nil if there is no tenant.
func Status(ctx context.Context, db postgres.DB, heads []streams.State) (*watched.Status, error) {
	if found, err := tenants.Any(ctx, db); err != nil || !found {
		return nil, err
	}
	status, err := watched.ReadStatus(ctx, db)
	if err != nil {
		return nil, err
	}
	partitions := make([]int, tenants.Partitions)
	for i := range partitions {
		partitions[i] = i
	}
	for _, head := range heads {
		lag, err := Lag(ctx, db, []streams.State{head}, partitions)
		if err != nil {
			return nil, err
		}
		status.Inputs = append(status.Inputs, watched.InputStatus{Stream: head.Stream, Lag: lag})
	}
	return &status, nil
}
