package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/packed"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/streams"
)

// Head returns the position of a stream's last event.
func Head(ctx context.Context, db postgres.DB, stream string) (streams.Position, error) {
	var head streams.Position
	err := db.QueryRow(ctx, `SELECT epoch, head FROM streams WHERE name = $1`, postgres.PlanOnce, stream).Scan(&head.Epoch, &head.Seq)
	if err != nil {
		return head, fmt.Errorf("read the head of %s: %w", stream, err)
	}
	return head, nil
}

// Heads is Head for any number of streams, in one query. One that is not declared is left out.
func Heads(ctx context.Context, db postgres.DB, of []string) (map[string]streams.Position, error) {
	var name string
	var head streams.Position
	heads := make(map[string]streams.Position, len(of))
	rows, _ := db.Query(ctx, `SELECT name, epoch, head FROM streams WHERE name = ANY ($1)`, postgres.PlanOnce, of) // ForEachRow has the error
	_, err := pgx.ForEachRow(rows, []any{&name, &head.Epoch, &head.Seq}, func() error { heads[name] = head; return nil })
	return heads, err
}

// Last returns the position and time of a stream's last event, without its content. If there is none its sequence is 0.
func Last(ctx context.Context, db postgres.DB, stream string) (streams.Event, error) {
	e := streams.Event{Stream: stream}
	err := db.QueryRow(ctx, `
		SELECT epoch, coalesce(last_seq, 0), coalesce(committed_at, now()) FROM streams
		LEFT JOIN LATERAL (SELECT * FROM outbox WHERE stream = name AND last_seq = head) o ON true WHERE name = $1`, postgres.PlanOnce, stream,
	).Scan(&e.Position.Epoch, &e.Position.Seq, &e.Time)
	return e, err
}

// Read returns a few megabytes of the events that follow seq, in the stream's
// current epoch, and none only if there are none.
func Read(ctx context.Context, db postgres.DB, stream string, seq uint64) ([]streams.Event, error) {
	var events []streams.Event
	err := postgres.Each(ctx, db, pgx.RowToStructByPos[row], func(r row) error {
		frames, err := packed.Unpack(r.Payload)
		if err != nil {
			return err
		}
		start := len(events)
		if events, err = appendFrames(slices.Grow(events, r.Events), frames); err != nil {
			return err
		}
		run := events[start:]
		for i := range run {
			run[i].Stream, run[i].Time = stream, r.CommittedAt
			run[i].Position = streams.Position{Epoch: r.Epoch, Seq: r.LastSeq - uint64(len(run)-1-i)}
		}
		if len(run) > 0 && run[0].Position.Seq <= seq { // only the first row can be
			events = run[seq+1-run[0].Position.Seq:]
		}
		return nil
	}, `
		SELECT epoch, events, last_seq, committed_at, payload
		FROM (SELECT *, sum(length(payload)) OVER (ORDER BY last_seq) - length(payload) AS bytes_before
		      FROM (SELECT * FROM outbox WHERE stream = $1 AND last_seq > $2 ORDER BY last_seq LIMIT 32) first_rows) o
		JOIN streams ON name = stream
		WHERE bytes_before < 131072 ORDER BY last_seq`, postgres.PlanOnce, stream, seq)
	if err != nil {
		return nil, fmt.Errorf("read the outbox of %s after %d: %w", stream, seq, err)
	}
	return events, nil
}

type row struct {
	Epoch       string
	Events      int
	LastSeq     uint64
	CommittedAt time.Time
	Payload     []byte
}

// ErrDisowned means that an event is not the outbox's: it is from an earlier
// epoch, or from a past that a restore of the database has undone.
var ErrDisowned = errors.New("the outbox does not hold this event")

// Vouch returns ErrDisowned unless the outbox holds the event that was
// committed at that position and time. It has no opinion on a stream of another
// database, and for position 0 checks only the epoch.
func Vouch(ctx context.Context, db postgres.DB, stream string, at streams.Position, committed time.Time) error {
	var disowned bool
	err := db.QueryRow(ctx, `
		SELECT EXISTS (
		    SELECT FROM streams WHERE name = $1 AND (epoch <> $2 OR $3::bigint > 0 AND $4::timestamptz IS DISTINCT FROM
		        (SELECT committed_at FROM outbox WHERE stream = $1 AND last_seq >= $3 ORDER BY last_seq LIMIT 1)))`,
		postgres.PlanOnce, stream, at.Epoch, at.Seq, committed).Scan(&disowned)
	if err == nil && disowned {
		return fmt.Errorf("%s at %s: %w", stream, at, ErrDisowned)
	}
	return err
}
