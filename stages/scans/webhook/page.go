package webhook

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/projections/webhooks"
	"github.com/vulnstream/vulnstream/streams"
)

// pageBytes bounds what a webhook holds in memory while it waits for its target.
const pageBytes = 1 << 20

// page is a webhook with some of the events that follow its cursor.
type page struct {
	webhooks.Hook
	// gap is set if the cursor had to pass events that are gone.
	gap   bool
	steps []step
}

// step moves a cursor by one event. It has a message if that is on a finding.
type step struct {
	message
	to webhooks.Cursor
}

// readPage needs tx to be a snapshot.
func readPage(ctx context.Context, tx pgx.Tx, id string) (p page, err error) {
	if p.Hook, err = webhooks.Load(ctx, tx, id); err != nil {
		return p, err
	}
	bounds, err := outbox.Bounds(ctx, tx, p.Stream)
	if err != nil {
		return p, err
	}
	if err := p.enter(ctx, tx, bounds); err != nil {
		return p, err
	}
	events, err := outbox.Read(ctx, tx, p.Stream, p.Cursor.Seq)
	if err != nil {
		return p, err
	}
	before := bounds.Head
	if len(events) > 0 {
		before = events[0].Position.Seq - 1
	}
	if before != p.Cursor.Seq {
		p.skipTo(before)
	}
	for i, size := 0, 0; i < len(events) && size < pageBytes && events[i].Position.Seq == before+uint64(i)+1; i++ {
		next := step{to: webhooks.Cursor{Position: events[i].Position, Committed: events[i].Time}}
		if strings.HasPrefix(events[i].Type, "finding.") {
			next.message = messageOf(p.ID, events[i])
		}
		p.steps, size = append(p.steps, next), size+len(next.body)
	}
	return p, nil
}

// enter brings the cursor into the feed's epoch. It keeps its place if the feed still has the event that it stands on,
// as after a restore. In a feed with another past it starts from the first event, and what it was owed is a gap.
func (p *page) enter(ctx context.Context, tx pgx.Tx, feed streams.Bounds) (err error) {
	foreign := p.Cursor.Epoch != feed.Epoch
	if p.Cursor.Epoch = feed.Epoch; foreign && p.Cursor.Seq > feed.Horizon {
		err = outbox.Vouch(ctx, tx, p.Stream, p.Cursor.Position, p.Cursor.Committed)
	}
	if errors.Is(err, outbox.ErrDisowned) || p.Cursor.Seq > feed.Head {
		p.skipTo(feed.Horizon)
		return nil
	}
	return err
}

func (p *page) skipTo(seq uint64) {
	p.gap, p.Cursor = true, webhooks.Cursor{Position: streams.Position{Epoch: p.Cursor.Epoch, Seq: seq}}
}
