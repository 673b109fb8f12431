package documents

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/record"
)

// Sighting is one copy of a record that a generation has read.
type Sighting struct {
	// Order rises with each copy.
	Order int
	ID    string
	// Name and Stamp are those of its entry in the feed.
	Name, Stamp string
	Document    canonical.Digest
	Size        int
	Modified    time.Time
	Scopes      []string
	// Shared copies show no scope to be the one that is being read.
	Shared bool
	// Current copies are what the live feed serves now.
	Current bool
}

// Sightings lists all that one part of a generation has read or seen listed, so
// that it can choose among a record's copies and find what is absent without
// holding either in memory.
//
// The list is a temporary table. It dies with its connection, so a crash can
// never leave part of it to be mistaken for the whole.
type Sightings struct {
	source string
	conn   *pgx.Conn
	adding sync.Mutex
}

// NewSightings returns an empty list, which the caller must close.
func NewSightings(ctx context.Context, pool *pgxpool.Pool, source string) (*Sightings, error) {
	pooled, err := pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	s := &Sightings{source: source, conn: pooled.Hijack()}
	// A record that was only listed has no document.
	if _, err := s.conn.Exec(ctx, `
		CREATE TEMPORARY TABLE sightings (
		    ordinal integer, id text COLLATE "C", name text COLLATE "C", stamp text, document bytea, size integer,
		    modified timestamptz, scopes text[], shared boolean, current boolean);
		CREATE INDEX ON sightings (name) WHERE stamp <> ''`); err != nil {
		s.Close(ctx)
		return nil, err
	}
	return s, nil
}

// Close drops the list.
func (s *Sightings) Close(ctx context.Context) { _ = s.conn.Close(context.WithoutCancel(ctx)) }

// Add appends copies to the list. Several calls may run at once.
func (s *Sightings) Add(ctx context.Context, batch []Sighting) error {
	var rows postgres.Rows
	for _, c := range batch {
		rows.Row().Int(c.Order).Text(c.ID, c.Name, c.Stamp).Bytes(c.Document[:]).Int(c.Size).
			Time(c.Modified).Texts(c.Scopes).Bool(c.Shared).Bool(c.Current)
	}
	s.adding.Lock()
	defer s.adding.Unlock()
	return rows.CopyTo(ctx, s.conn, `sightings`)
}

// List notes that the feed lists the named entries, so that their records count
// as seen. It returns the indexes of those that were not last read with that stamp.
func (s *Sightings) List(ctx context.Context, names, stamps []string) ([]int, error) {
	return postgres.Select(ctx, s.conn, pgx.RowTo[int], `
		WITH listed AS MATERIALIZED (
		    SELECT l.*, e.id, e.scopes, e.shared, coalesce(
		        (SELECT stamp FROM sightings WHERE name = l.name AND stamp <> '' ORDER BY ordinal DESC LIMIT 1), e.stamp) AS held
		    FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS l (name, stamp, i)
		    LEFT JOIN LATERAL (SELECT * FROM feed_entries WHERE source = $1 AND name = l.name OFFSET 0) e ON true),
		seen AS (INSERT INTO sightings (id, name, scopes, shared) SELECT id, name, scopes, shared FROM listed WHERE id IS NOT NULL)
		SELECT i - 1 FROM listed WHERE held IS DISTINCT FROM stamp ORDER BY i`, s.source, names, stamps)
}

// Remember stores the stamps of the entries that were read. Call it once their
// records are observed. An unreadable entry goes on standing for the record that it held.
func (s *Sightings) Remember(ctx context.Context) error {
	_, err := s.conn.Exec(ctx, `
		INSERT INTO feed_entries AS old (source, name, stamp, id, scopes, shared)
		SELECT DISTINCT ON (s.name) $1, s.name, s.stamp, coalesce(e.id, s.id), coalesce(e.scopes, s.scopes), coalesce(e.shared, s.shared)
		FROM sightings s LEFT JOIN LATERAL (SELECT * FROM feed_entries WHERE starts_with(s.id, $2) AND source = $1 AND name = s.name OFFSET 0) e ON true
		WHERE s.stamp <> '' ORDER BY s.name, s.ordinal DESC
		ON CONFLICT (source, name) DO UPDATE SET stamp = excluded.stamp, id = excluded.id, scopes = excluded.scopes, shared = excluded.shared
		WHERE old IS DISTINCT FROM excluded`, s.source, record.UnreadablePrefix)
	return err
}

// Scopes returns the scopes that are evidently being read, in order of name.
func (s *Sightings) Scopes(ctx context.Context) ([]Scope, error) {
	return postgres.Select(ctx, s.conn, pgx.RowToStructByPos[Scope], `
		SELECT scope, count(DISTINCT id) FROM sightings, unnest(scopes) scope WHERE NOT shared GROUP BY scope ORDER BY scope`)
}

// Empty reports whether no readable record was seen.
func (s *Sightings) Empty(ctx context.Context) (empty bool, err error) {
	err = s.conn.QueryRow(ctx, `SELECT NOT EXISTS (SELECT FROM sightings WHERE NOT starts_with(id, $1))`, record.UnreadablePrefix).Scan(&empty)
	return empty, err
}

// EachRecord visits the different copies of each record, the best first: a
// current one, else the newest by upstream's time, then the greatest digest.
func (s *Sightings) EachRecord(ctx context.Context, visit func(copies []Sighting) error) error {
	// A bulk load visits for minutes, and a query that was open so long would keep every dead row from being vacuumed.
	if _, err := s.conn.Exec(ctx, `
		DECLARE best NO SCROLL CURSOR WITH HOLD FOR
		SELECT id, name, document, size, modified, scopes, current FROM sightings WHERE document IS NOT NULL
		ORDER BY id, current DESC, modified DESC NULLS LAST, document DESC, name`); err != nil {
		return err
	}
	var copies []Sighting
	for {
		page, err := postgres.Select(ctx, s.conn, func(row pgx.CollectableRow) (c Sighting, err error) {
			err = row.Scan(&c.ID, &c.Name, (*column.Digest)(&c.Document), &c.Size, (*column.Time)(&c.Modified), &c.Scopes, &c.Current)
			return c, err
		}, `FETCH 2000 FROM best`)
		if err != nil {
			return err
		} else if len(page) == 0 {
			break
		}
		for _, c := range page {
			if len(copies) > 0 && copies[0].ID != c.ID {
				if err := visit(copies); err != nil {
					return err
				}
				copies = nil
			}
			if !slices.ContainsFunc(copies, func(better Sighting) bool { return better.Document == c.Document }) {
				copies = append(copies, c)
			}
		}
	}
	if _, err := s.conn.Exec(ctx, `CLOSE best`); err != nil || len(copies) == 0 {
		return err
	}
	return visit(copies)
}
