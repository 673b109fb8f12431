package outbox

import (
	"context"
	"fmt"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/streams"
)

// Bounds returns a stream's head, and the horizon that its oldest row gives.
func Bounds(ctx context.Context, db postgres.DB, stream string) (streams.Bounds, error) {
	b := streams.Bounds{Stream: stream}
	err := db.QueryRow(ctx, `
		SELECT epoch, head, coalesce((SELECT last_seq - events FROM outbox WHERE stream = $1 ORDER BY last_seq LIMIT 1), head)
		FROM streams WHERE name = $1`, stream).Scan(&b.Epoch, &b.Head, &b.Horizon)
	if err != nil {
		return b, fmt.Errorf("read the bounds of %s: %w", stream, err)
	}
	return b, nil
}

// Request asks for a page of events.
type Request struct {
	After streams.Position
	// Subject may have wildcards.
	Subject string
	// Events and Bytes bound the page as JSON, but never keep out its first event.
	Events, Bytes int
}

const (
	// scanBytes bounds the work on a page whose subject is rare.
	scanBytes = 32 << 20
	// These are no less than the JSON around a page's events, and around an event's strings.
	pageBytes     = 320
	envelopeBytes = 160
)

// BytesOf returns no less than what an event adds to a page's JSON.
func BytesOf(e streams.Event) int {
	return envelopeBytes + len(e.Stream) + len(e.Position.Epoch) + len(e.Subject) + len(e.Type) + len(e.Data)
}

// ReadPage returns the events that follow a position, with none missing, or an
// error of streams.Bounds.Check. db must be the snapshot that state came from.
func ReadPage(ctx context.Context, db postgres.DB, state streams.State, r Request) (streams.Page, error) {
	page := streams.Page{State: state, Next: r.After.Seq}
	if err := state.Check(r.After); err != nil {
		return page, err
	}
	for size, scanned := pageBytes, 0; page.Next < state.Head && len(page.Events) < r.Events; {
		events, err := Read(ctx, db, state.Stream, page.Next)
		if err != nil {
			return page, err
		}
		if len(events) == 0 || events[0].Position.Seq != page.Next+1 {
			if page.Next > r.After.Seq {
				break // the next request reports it
			}
			// To whoever stands before missing rows, the horizon is where they end.
			if state.Horizon = state.Head; len(events) > 0 {
				state.Horizon = events[0].Position.Seq - 1
			}
			return page, state.Check(r.After)
		}
		for _, e := range events {
			if e.Position.Seq != page.Next+1 || scanned >= scanBytes {
				return page, nil
			}
			bytes := BytesOf(e)
			if scanned += bytes; streams.Overlap(r.Subject, e.Subject) {
				if size += bytes; len(page.Events) == r.Events || len(page.Events) > 0 && size > r.Bytes {
					return page, nil
				}
				page.Events = append(page.Events, e.Envelope())
			}
			page.Next++
		}
	}
	return page, nil
}
