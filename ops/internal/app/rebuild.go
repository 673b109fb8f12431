package app

import (
	"context"
	"slices"
	"time"

	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/projections/settings"
)

// RebuildJob is the lease of a command that sees a rebuild through.
const RebuildJob = "rebuild"

// MeasureRebuild records the snapshot's digest as what the last rebuild came to.
func (h *Hub) MeasureRebuild(ctx context.Context, s query.Snapshot) (last settings.Rebuild, err error) {
	if last, err = settings.LastRebuild(ctx, s); err != nil {
		return last, err
	}
	if last.After, err = s.Measure(ctx); err != nil {
		return last, err
	}
	return last, settings.MeasureRebuild(ctx, h.Pool, last.Number, last.After)
}

// finishRebuilds ends a rebuild once it has drained, since the command that began it may be gone.
func (h *Hub) finishRebuilds(ctx context.Context, every time.Duration) error {
	for {
		if err := h.finishRebuild(ctx); err != nil {
			h.Log.Debug("cannot finish a rebuild yet", "error", err)
		}
		select {
		case <-time.After(every):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (h *Hub) finishRebuild(ctx context.Context) error {
	last, err := settings.LastRebuild(ctx, h.Pool)
	switch {
	case err != nil || last.Number == 0:
		return err
	case !last.Finished:
		return h.derive(ctx)
	case last.Before.Digest.IsZero() || !last.After.Digest.IsZero():
		return nil
	}
	workers, err := lease.Live(ctx, h.Pool)
	if err != nil || slices.ContainsFunc(workers, func(w lease.Presence) bool { return w.Job == RebuildJob }) {
		return err
	}
	if last, err = query.Get(ctx, h.Pool, func(s query.Snapshot) (settings.Rebuild, error) { return h.MeasureRebuild(ctx, s) }); err != nil {
		return err
	}
	switch {
	case !last.Comparable():
		h.Log.Info("a rebuild is done; more was observed meanwhile, so its digests cannot be compared")
	case last.Before == last.After:
		h.Log.Info("a rebuild is done, and the digest is unchanged", "digest", last.After.Digest)
	default:
		h.Log.Warn("a rebuild is done, and the digest has changed", "before", last.Before.Digest, "after", last.After.Digest)
	}
	return nil
}
