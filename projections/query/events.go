package query

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/schema/vex"
	"github.com/vulnstream/vulnstream/streams"
)

// ReadStreams returns the state of the streams at one moment. It answers during a rebuild too.
func ReadStreams(ctx context.Context, pool *pgxpool.Pool, all ...streams.Stream) (states []streams.State, err error) {
	err = snapshot(ctx, pool, func(s Snapshot, rebuilding bool) error {
		for _, stream := range all {
			state, err := s.streamState(ctx, stream, rebuilding)
			if err != nil {
				return err
			}
			states = append(states, state)
		}
		return nil
	})
	return states, err
}

// ReadEvents returns a page of a stream from the outbox. It answers during a rebuild too.
func ReadEvents(ctx context.Context, pool *pgxpool.Pool, stream streams.Stream, request outbox.Request) (page streams.Page, err error) {
	err = snapshot(ctx, pool, func(s Snapshot, rebuilding bool) error {
		state, err := s.streamState(ctx, stream, rebuilding)
		if err == nil {
			page, err = outbox.ReadPage(ctx, s, state, request)
		}
		return err
	})
	return page, err
}

func (s Snapshot) streamState(ctx context.Context, stream streams.Stream, rebuilding bool) (state streams.State, err error) {
	state.Rebuilding = rebuilding
	if state.Bounds, err = outbox.Bounds(ctx, s, stream.Name); err != nil || rebuilding {
		return state, err
	}
	if backlog, err := s.Backlog(ctx); err != nil || backlog > 0 {
		state.Backlog = backlog
		return state, err
	}
	// With nothing in flight, whatever has completed has been projected.
	sources, err := s.sources(ctx)
	for _, source := range sources {
		switch completed := !source.LastCompleted.IsZero(); {
		case !completed && source.Health == Ingesting: // a small source must not vouch for one that is still downloading
			state.Settled = false
			return state, nil
		case completed && source.Source != vex.SubmissionSource:
			state.Settled = true
		}
	}
	return state, err
}
