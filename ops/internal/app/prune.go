package app

import (
	"context"
	"errors"
	"time"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/capacity"
	"github.com/vulnstream/vulnstream/pipeline/consumers"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/prune"
	"github.com/vulnstream/vulnstream/projections/catalogue"
	"github.com/vulnstream/vulnstream/projections/retention"
	"github.com/vulnstream/vulnstream/streams/topology"
)

const (
	// keepInternal is the most that events which only the stages read are kept, for a replay.
	keepInternal = time.Hour
	// The pause between rounds. It is the shortest while intake waits for room.
	pruneUrgentlyEvery = 2 * time.Second
	pruneEventsEvery   = time.Minute
	pruneHistoryEvery  = time.Hour
)

// Retention says how long the hub keeps what it no longer needs itself.
type Retention struct {
	KeepEvents  time.Duration `default:"24h" help:"Keep events this long for subscribers that have not registered."`
	KeepHistory time.Duration `placeholder:"DURATION" help:"Delete history and superseded documents that ended longer ago, such as 2160h (default: keep them for ever)."`
}

// Check returns an error if a duration is out of range.
func (r Retention) Check() error {
	if r.KeepEvents < 0 || r.KeepHistory < 0 {
		return errors.New("--keep-events and --keep-history must be at least 0")
	}
	return nil
}

// Pruned is what a round of pruning deleted.
type Pruned struct {
	Events     uint64             `json:"events"`
	Lapsed     []consumers.Lapsed `json:"lapsedConsumers"`
	IdlePasses int64              `json:"idlePasses"`
	History    retention.Deleted  `json:"history"`
	// Unfinished says what was left for a later round, and why.
	Unfinished []string `json:"unfinished,omitempty"`
}

// janitor makes rounds under one lease.
type janitor struct {
	prune.Pruner
	Retention
	// loose has the tables whose deleted rows may still take up space.
	loose map[prune.Table]bool
}

func newJanitor(r pipeline.Runner, held lease.Held, keep Retention) janitor {
	j := janitor{Pruner: prune.Pruner{Runner: r, Held: held, Floor: catalogue.Floor}, Retention: keep, loose: map[prune.Table]bool{prune.Outbox: true}}
	if keep.KeepHistory > 0 { // an earlier holder may have been stopped before it came to them
		j.loosenHistory()
	}
	return j
}

func (j janitor) loosenHistory() {
	for _, table := range retention.Tables() {
		j.loose[table] = true
	}
}

// events waives the retention, but no floor, if room is short.
func (j janitor) events(ctx context.Context, short bool, done *Pruned) (err error) {
	if done.Lapsed, err = j.Lapse(ctx); err != nil {
		return err
	}
	for _, s := range topology.All() {
		keep := j.KeepEvents
		if short {
			keep = 0
		} else if !s.Public {
			keep = min(keep, keepInternal)
		}
		events, err := j.Stream(ctx, s, keep)
		if done.Events += events; events > 0 {
			j.loose[prune.Outbox] = true
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j janitor) history(ctx context.Context, done *Pruned) (err error) {
	if done.IdlePasses, err = retention.IdlePasses(ctx, j.Pruner); err != nil || j.KeepHistory == 0 {
		return err
	}
	if done.History, err = (retention.History{Pruner: j.Pruner, Rebuild: RebuildJob}).Prune(ctx, j.KeepHistory); done.History != (retention.Deleted{}) {
		j.loosenHistory()
	}
	if errors.Is(err, retention.ErrBusy) {
		done.Unfinished = append(done.Unfinished, "some history is left, because "+err.Error())
		return nil
	}
	return err
}

func (j janitor) reclaim(ctx context.Context, compact bool) error {
	for table := range j.loose {
		if done, err := table.Reclaim(ctx, j.Pool, compact); err != nil {
			return err
		} else if done {
			delete(j.loose, table)
		}
	}
	return nil
}

// keepPruned makes rounds, whenever this process holds the lease, until ctx ends.
func keepPruned(ctx context.Context, r pipeline.Runner, keep Retention) error {
	return r.Share(ctx, prune.Job, 1, func(ctx context.Context, held lease.Held) error {
		j := newJanitor(r, held, keep)
		var eventsAt, historyAt time.Time
		for historyLeft := false; ; {
			gate, err := capacity.Read(ctx, r.Pool)
			if err == nil && (gate.Closed || time.Since(eventsAt) >= pruneEventsEvery) {
				var done Pruned
				eventsAt, err = time.Now(), j.events(ctx, gate.Closed, &done)
				if since := time.Since(historyAt); since >= pruneHistoryEvery || (historyLeft || gate.Closed) && since >= pruneEventsEvery {
					err = errors.Join(err, j.history(ctx, &done))
					historyAt, historyLeft = time.Now(), err != nil || len(done.Unfinished) > 0
				}
				if done.History != (retention.Deleted{}) {
					r.Log.Info("history was pruned", "observations", done.History.Observations, "documents", done.History.Documents)
				}
				r.Log.Debug("a round of pruning is done", "events", done.Events, "unfinished", done.Unfinished)
				err = errors.Join(err, j.reclaim(ctx, false))
			}
			if errors.Is(err, lease.ErrLost) {
				return err
			} else if err != nil && ctx.Err() == nil {
				r.Log.Warn("pruning will be tried again", "error", err)
			}
			select {
			case <-time.After(pruneUrgentlyEvery):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	})
}

// Prune drains the pipeline and makes one round. With compact it rewrites the pruned tables whatever their size.
func (h *Hub) Prune(ctx context.Context, keep Retention, compact bool) (done Pruned, err error) {
	if err := h.Assist(ctx, nil); err != nil {
		return done, err
	}
	r, err := h.Runner(ctx, true)
	if err != nil {
		return done, err
	}
	gate, err := capacity.Read(ctx, h.Pool)
	if err := errors.Join(err, h.finishRebuild(ctx)); err != nil {
		return done, err
	}
	err = r.Hold(ctx, prune.Job+"/once", func(ctx context.Context, held lease.Held) error {
		j := newJanitor(r, held, keep)
		if compact {
			j.loosenHistory()
		}
		err := errors.Join(j.events(ctx, gate.Closed, &done), j.history(ctx, &done), j.reclaim(ctx, compact))
		if len(j.loose) > 0 {
			done.Unfinished = append(done.Unfinished, "some space is not given back yet, because its table is in use or the disk has no room for its copy")
		}
		return err
	})
	if err != nil || !h.HasScans() {
		return done, err
	}
	err = h.pruneFeeds(ctx, keep.KeepEvents, compact, &done)
	return done, err
}
