package scans

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// onFeed runs read on one snapshot of the database, with the feed's state in it.
func (d Desk) onFeed(ctx context.Context, read func(pgx.Tx, streams.State) error) error {
	return postgres.Snapshot(ctx, d.Pool, func(tx pgx.Tx) error {
		bounds, err := outbox.Bounds(ctx, tx, d.Tenant.Stream())
		if err != nil {
			return err
		}
		settled, err := watched.Settled(ctx, tx, d.Tenant, streams.Position{Epoch: bounds.Epoch, Seq: bounds.Head})
		if err != nil {
			return err
		}
		return read(tx, streams.State{Bounds: bounds, Settled: settled})
	})
}

// Feed returns the state of the tenant's stream. It is settled if no scan awaits its findings.
func (d Desk) Feed(ctx context.Context) (state streams.State, err error) {
	err = d.onFeed(ctx, func(_ pgx.Tx, now streams.State) error { state = now; return nil })
	return state, err
}

// Events returns a page of the tenant's stream, or an error of streams.Bounds.Check.
func (d Desk) Events(ctx context.Context, r outbox.Request) (page streams.Page, err error) {
	err = d.onFeed(ctx, func(tx pgx.Tx, state streams.State) (err error) {
		page, err = outbox.ReadPage(ctx, tx, state, r)
		return err
	})
	return page, err
}

// Bookmark is where a page of a snapshot ended. The zero value is the start.
type Bookmark struct {
	From   streams.Position `json:"from"`
	Target string           `json:"target"`
	// Key is the last finding's, and nil while the scans are still being listed.
	Key *canonical.Digest `json:"key,omitempty"`
}

// snapshotBytes is no less than the JSON around a page's events, with a bookmark in it.
const snapshotBytes = 1536

// Snapshot returns a page of the tenant's current scans and then of its open findings, and a bookmark unless
// the page is the last. It returns an error of streams.Bounds.Check once the feed cannot be read on from the first page.
//
// Each page is of its own moment, and From is the head at the first. Whatever changes meanwhile has an event
// after From, which replaces or removes it whole. Whatever does not keeps its place in the order, so one page has it.
func (d Desk) Snapshot(ctx context.Context, after Bookmark, limit, maxBytes int) (page streams.Snapshot, next *Bookmark, err error) {
	feed, size, last := topology.Feed(d.Tenant), snapshotBytes, after
	// add reports whether there was room for the event, which is at a target and key.
	add := func(e streams.Event, at time.Time, target string, key *canonical.Digest) bool {
		e.Stream, e.Position.Epoch, e.Time = feed.Name, page.Epoch, at
		if size += outbox.BytesOf(e); len(page.Events) == limit || len(page.Events) > 0 && size > maxBytes {
			next = &last
			return false
		}
		page.Events, last = append(page.Events, e.Envelope()), Bookmark{page.From, target, key}
		return true
	}
	err = d.onFeed(ctx, func(tx pgx.Tx, state streams.State) error {
		if page.State, page.From = state, after.From; after.From.Epoch == "" {
			after, page.From = Bookmark{}, streams.Position{Epoch: state.Epoch, Seq: state.Head}
		}
		if err := state.Check(page.From); err != nil {
			return err
		}
		if after.Key == nil {
			if err := tenants.EachEvidence(ctx, tx, d.Tenant, after.Target, func(c *scan.Completed) bool {
				return add(topology.FeedEvent(feed, scan.TypeCompleted, *c), c.Updated, c.Name(), nil)
			}); err != nil || next != nil {
				return err
			}
			after = Bookmark{Key: &canonical.Digest{}}
		}
		open, err := watched.AnnouncedAfter(ctx, tx, d.Tenant, after.Target, *after.Key, limit-len(page.Events)+1)
		for _, f := range open {
			opened := scan.FindingEvent{Tenant: d.Tenant, Target: f.Target, Key: f.KeyText(), Finding: f.Body.Finding, Cause: scan.Cause{Kind: scan.BySnapshot}}
			if !add(topology.FeedEvent(feed, scan.TypeFindingOpened, opened), f.Since, f.Target.Name(), &f.Key) {
				break
			}
		}
		return err
	})
	return page, next, err
}
