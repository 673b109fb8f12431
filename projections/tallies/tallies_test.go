package tallies_test

import (
	"maps"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	pipelineschema "github.com/vulnstream/vulnstream/pipeline/migrations"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/migrations"
	"github.com/vulnstream/vulnstream/projections/tallies"
)

func TestMain(m *testing.M) { os.Exit(Run(m)) }

func TestWritersNeitherWaitNorLoseCounts(t *testing.T) {
	db, ctx := Connect(t, DatabaseURL(t), pipelineschema.Schema, migrations.Schema), Context(t)
	begin := func(amount int64) pgx.Tx {
		tx, err := db.Begin(ctx)
		Must(t, err)
		t.Cleanup(func() { _ = tx.Rollback(ctx) })
		Must(t, tallies.Add(ctx, tx, tallies.Counts{tallies.Linksets: amount}))
		return tx
	}
	expect := func(want int64) {
		t.Helper()
		if got, err := tallies.Read(ctx, db); err != nil || !maps.Equal(got, tallies.Counts{tallies.Linksets: want}) {
			t.Errorf("got %v and %v, want %d linksets", got, err, want)
		}
	}
	Must(t, begin(1000).Commit(ctx))
	undone, slow := begin(100), begin(20)
	Must(t, begin(-3).Commit(ctx))
	expect(997)
	Must(t, undone.Rollback(ctx))
	Must(t, slow.Commit(ctx))
	Must(t, begin(1).Commit(ctx))
	expect(1018)
	if rows := Value[int](t, db, `SELECT count(*) FROM tallies`); rows != 1 {
		t.Errorf("%d rows are left unmerged", rows)
	}
	Exec(t, db, `DELETE FROM linksets`)
	expect(0)
}
