package query_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	pipelineschema "github.com/vulnstream/vulnstream/pipeline/migrations"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/migrations"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/projections/tokens"
)

func TestMain(m *testing.M) { os.Exit(Run(m)) }

func emptyHub(t *testing.T) *pgxpool.Pool {
	db := Connect(t, DatabaseURL(t), pipelineschema.Schema, migrations.Schema)
	Exec(t, db, `INSERT INTO settings (partitions) VALUES (1)`)
	return db
}

func warnings(t *testing.T, l *query.Lookups) ([]string, error) {
	return query.Look(t.Context(), l, time.Now(), func(s query.Snapshot) ([]string, error) { return s.Warnings(t.Context()) })
}

// Each writer reads at once what it has committed, while the others leave older snapshots and checks about.
func TestALookupSeesAllThatWasCommittedBeforeItWasAsked(t *testing.T) {
	db, ctx := emptyHub(t), t.Context()
	lookups, checker := &query.Lookups{Pool: db}, tokens.NewChecker(db)
	var writers errgroup.Group
	for writer := range 4 {
		writers.Go(func() error {
			for round := range 10 {
				source := fmt.Sprint("feed-", writer, "-", round)
				if _, err := db.Exec(ctx, `INSERT INTO schedules (source, every) VALUES ($1, '1 hour')`, source); err != nil {
					return err
				}
				if got, err := warnings(t, lookups); !slices.Contains(got, "source "+source+" may be incomplete: no pass has completed yet") {
					return errors.Join(err, fmt.Errorf("no warning of %s in %q", source, got))
				}
				token, err := tokens.Create(ctx, db, source, []tokens.Scope{tokens.Read}, 0)
				if err != nil {
					return err
				}
				if _, err := checker.Check(ctx, token.Secret); err != nil {
					return err
				}
				if _, err := tokens.Revoke(ctx, db, source); err != nil {
					return err
				}
				if _, err := checker.Check(ctx, token.Secret); !errors.Is(err, tokens.ErrUnknown) {
					return errors.Join(err, errors.New("a revoked token was not refused"))
				}
			}
			return nil
		})
	}
	Must(t, writers.Wait())
}

func TestALookupIsRefusedOnceTheDerivedTablesAreNotWhole(t *testing.T) {
	db := emptyHub(t)
	lookups := &query.Lookups{Pool: db}
	for _, step := range []struct {
		sql  string
		want error
	}{
		{`SELECT`, nil},
		{`UPDATE settings SET rebuilds_started = 1`, query.ErrRebuilding},
		{`UPDATE settings SET rebuilds_finished = 1`, nil},
		{`TRUNCATE facts`, migrations.ErrLost}, // it waits for the snapshot that the last lookup left open
		{`DELETE FROM emptied_tables`, nil},
		{`DROP TABLE scores`, migrations.ErrLost},
		{`DROP TABLE facts CASCADE`, migrations.ErrLost},
	} {
		_, err := db.Exec(Context(t), step.sql)
		Must(t, err)
		if _, err := warnings(t, lookups); !errors.Is(err, step.want) {
			t.Errorf("after %s: got %v, want %v", step.sql, err, step.want)
		}
	}
}

func TestLookupsThatWaitTogetherShareASnapshotUnlessItFails(t *testing.T) {
	db, ctx := emptyHub(t), t.Context()
	lookups, asked := &query.Lookups{Pool: db}, time.Now()
	began := func(sql string) (at time.Time, err error) {
		return query.Look(ctx, lookups, asked, func(s query.Snapshot) (time.Time, error) {
			err := s.QueryRow(ctx, sql).Scan(&at)
			return at, err
		})
	}
	var last time.Time
	Eventually(t, "two lookups to share a snapshot", func() bool {
		first, err := began(`SELECT now()`)
		Must(t, err)
		last, err = began(`SELECT now()`)
		Must(t, err)
		return first.Equal(last)
	})
	if _, err := began(`SELECT no_such_function()`); err == nil {
		t.Error("a faulty query succeeded")
	}
	if next, err := began(`SELECT now()`); err != nil || !next.After(last) {
		t.Errorf("after a failure, got a snapshot of %s and %v, want one after %s", next, err, last)
	}
}
