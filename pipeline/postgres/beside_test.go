package postgres_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
)

func TestAReadBesideASnapshotSeesItsMomentAndQueuesBehindNobody(t *testing.T) {
	pool := Connect(t, DatabaseURL(t))
	Exec(t, pool, `CREATE TABLE toy ()`)
	var truncation errgroup.Group
	Must(t, postgres.Snapshot(t.Context(), pool, func(tx pgx.Tx) error {
		own := Value[int](t, tx, `SELECT pg_backend_pid() FROM (SELECT count(*) FROM toy) locked`)
		Exec(t, pool, `INSERT INTO toy DEFAULT VALUES`)
		beside := func() (backend int) {
			var first, second int
			Must(t, postgres.Beside(Context(t), pool, tx, "toy", func(ctx context.Context, db postgres.DB) error {
				return db.QueryRow(ctx, `SELECT count(*) FROM toy`).Scan(&first)
			}, func(ctx context.Context, db postgres.DB) error {
				return db.QueryRow(ctx, `SELECT count(*), pg_backend_pid() FROM toy`).Scan(&second, &backend)
			}))
			if first+second > 0 {
				t.Errorf("the reads saw %d and %d rows from after their snapshot", first, second)
			}
			return backend
		}
		Eventually(t, "the second read has a connection of its own", func() bool { return beside() != own })

		truncation.Go(func() error {
			_, err := pool.Exec(t.Context(), `TRUNCATE toy`)
			return err
		})
		Eventually(t, "the truncation waits", func() bool {
			return Value[bool](t, pool, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE $1 = ANY (pg_blocking_pids(pid)))`, own)
		})
		if beside() != own {
			t.Error("the second read overtook the truncation")
		}
		return nil
	}))
	Must(t, truncation.Wait())
}
