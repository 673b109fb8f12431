// Package consumers holds the positions that subscribers register, which say
// what part of the outbox is still needed.
package consumers

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/streams"
)

// Lifetime is how long after its last renewal a registration is sure to count.
const Lifetime = 24 * time.Hour

// The most registrations of one holder, and of all.
const (
	MaxPerHolder = 64
	Max          = 1024
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// The refusals, besides those of streams.Bounds.Check.
var (
	ErrBadName   = errors.New("a consumer's name has 1 to 64 letters, digits, dots, dashes or underscores, and starts with a letter or digit")
	ErrUnknown   = errors.New("no consumer of that name is registered on the stream")
	ErrNotHolder = errors.New("that consumer is registered by another holder")
	ErrTooMany   = fmt.Errorf("a holder may register %d consumers, and all holders %d: release one", MaxPerHolder, Max)
)

// Key names a consumer.
type Key struct{ Stream, Name string }

// Register stores a position under a name that is free or the holder's own, and
// renews it. The position may go back, as when a subscriber restores a backup.
//
// It holds the table against writers while it checks the horizon. Whoever
// deletes from the outbox must lock the table too, as Floor does.
func Register(ctx context.Context, pool *pgxpool.Pool, key Key, holder string, at streams.Position) (streams.Consumer, error) {
	return register(ctx, pool, everyStream, key, holder, at)
}

// RegisterApart is Register for a database whose streams have different owners. The
// limits are each stream's own, and no registration waits for one on another stream.
func RegisterApart(ctx context.Context, pool *pgxpool.Pool, key Key, holder string, at streams.Position) (streams.Consumer, error) {
	return register(ctx, pool, room(key.Stream), key, holder, at)
}

// room is the stream whose registrations count towards the limits.
type room string

const everyStream room = ""

func register(ctx context.Context, pool *pgxpool.Pool, in room, key Key, holder string, at streams.Position) (c streams.Consumer, err error) {
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if err := in.lock(ctx, tx); err != nil {
			return err
		}
		_, err := Get(ctx, tx, key, holder)
		if errors.Is(err, ErrUnknown) {
			err = in.check(ctx, tx, holder)
		}
		if err != nil {
			return err
		}
		bounds, err := outbox.Bounds(ctx, tx, key.Stream)
		if err != nil {
			return err
		}
		if err := bounds.Check(at); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `
			INSERT INTO consumers (stream, name, holder, epoch, seq) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (stream, name) DO UPDATE SET epoch = $4, seq = $5, renewed_at = DEFAULT`,
			key.Stream, key.Name, holder, bounds.Epoch, at.Seq); err != nil {
			return err
		}
		c, err = Get(ctx, tx, key, holder)
		return err
	})
	return c, err
}

const lockTable = `LOCK TABLE consumers IN SHARE ROW EXCLUSIVE MODE`

// Floor returns the last sequence, up to head, that no registration still needs.
// An expired one needs nothing, and an outdated one all of the stream. Nobody
// registers until tx ends.
func Floor(ctx context.Context, tx pgx.Tx, stream string, head streams.Position) (floor uint64, err error) {
	if _, err := tx.Exec(ctx, lockTable); err != nil {
		return 0, err
	}
	err = tx.QueryRow(ctx, `
		SELECT coalesce(min(CASE WHEN epoch = $2 AND seq <= $3 THEN seq ELSE 0 END), $3)
		FROM consumers WHERE stream = $1 AND renewed_at > clock_timestamp() - $4::interval`, stream, head.Epoch, head.Seq, Lifetime).Scan(&floor)
	return floor, err
}

// Lapsed is a registration that was not renewed within its Lifetime.
type Lapsed struct {
	Stream  string    `json:"stream"`
	Name    string    `json:"name"`
	Holder  string    `json:"holder"`
	Renewed time.Time `json:"renewedAt"`
}

// Lapse deletes the registrations that no longer count, and returns them.
func Lapse(ctx context.Context, db postgres.DB) ([]Lapsed, error) {
	return postgres.Select(ctx, db, pgx.RowToStructByPos[Lapsed], `
		DELETE FROM consumers WHERE renewed_at <= clock_timestamp() - $1::interval RETURNING stream, name, holder, renewed_at`, Lifetime)
}

// lock keeps out Floor, and others who register in the room.
func (r room) lock(ctx context.Context, tx pgx.Tx) (err error) {
	if r == everyStream {
		_, err = tx.Exec(ctx, lockTable)
	} else if _, err = tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, r); err == nil {
		_, err = tx.Exec(ctx, `LOCK TABLE consumers IN ROW EXCLUSIVE MODE`)
	}
	return err
}

func (r room) check(ctx context.Context, db postgres.DB, holder string) error {
	var own, all int
	err := db.QueryRow(ctx, `SELECT count(*) FILTER (WHERE holder = $1), count(*) FROM consumers WHERE $2 = '' OR stream = $2`, holder, r).Scan(&own, &all)
	if own >= MaxPerHolder || all >= Max {
		return ErrTooMany
	}
	return err
}

// Anyone is a holder that stands for whoever holds a registration.
const Anyone = ""

// Get returns the holder's registration.
func Get(ctx context.Context, db postgres.DB, key Key, holder string) (streams.Consumer, error) {
	if !validName.MatchString(key.Name) {
		return streams.Consumer{}, ErrBadName
	}
	rows, _ := db.Query(ctx, withLag+`WHERE c.stream = $1 AND c.name = $2`, key.Stream, key.Name)
	c, err := pgx.CollectExactlyOneRow(rows, scan)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return c, ErrUnknown
	case err == nil && holder != Anyone && holder != c.Holder:
		return streams.Consumer{}, ErrNotHolder
	}
	return c, err
}

// Release ends the holder's registration.
func Release(ctx context.Context, db postgres.DB, key Key, holder string) error {
	c, err := Get(ctx, db, key, holder)
	if err == nil {
		_, err = db.Exec(ctx, `DELETE FROM consumers WHERE stream = $1 AND name = $2 AND holder = $3`, key.Stream, key.Name, c.Holder)
	}
	return err
}

// List returns every registration, by stream and name.
func List(ctx context.Context, db postgres.DB) ([]streams.Consumer, error) {
	return postgres.Select(ctx, db, scan, withLag+`ORDER BY c.stream, c.name`)
}

const withLag = `
	SELECT c.stream, c.name, holder, c.epoch, seq, outdated, head - applied, coalesce(
	    (SELECT extract(epoch FROM clock_timestamp() - committed_at)::float8
	     FROM outbox WHERE stream = c.stream AND last_seq > applied ORDER BY last_seq LIMIT 1), 0), renewed_at
	FROM consumers c JOIN streams s ON s.name = c.stream,
	     LATERAL (SELECT c.epoch <> s.epoch OR seq > head AS outdated) o,
	     LATERAL (SELECT CASE WHEN outdated THEN 0 ELSE seq END AS applied) a
	`

func scan(row pgx.CollectableRow) (c streams.Consumer, err error) {
	err = row.Scan(&c.Stream, &c.Name, &c.Holder, &c.Epoch, &c.Seq, &c.Outdated, &c.LagEvents, &c.LagSeconds, &c.Renewed)
	c.Renewed = c.Renewed.UTC()
	c.Expires = c.Renewed.Add(Lifetime)
	return c, err
}
