package bench_test

import (
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
)

// size reports bytes a fact, as the load left them: nothing is vacuumed first.
// "B/fact" is the whole database, catalogue and dead rows included, less the originals and the outbox.
func (l loaded) size(b *testing.B) {
	db := privateDatabase(b, l.data)
	if stored := Value[int](b, db, `SELECT count(*) FROM facts`); stored != l.Facts {
		b.Fatalf("the hub holds %d facts, and the workload %d", stored, l.Facts)
	}
	table := func(name string) int64 {
		return Value[int64](b, db, `SELECT pg_total_relation_size($1::text::regclass)`, name)
	}
	originals, outbox := table("documents"), table("outbox")
	for unit, bytes := range map[string]int64{
		"B/fact":                Value[int64](b, db, `SELECT pg_database_size(current_database())`) - originals - outbox,
		"facts+linksets-B/fact": table("facts") + table("linksets"),
		"originals-B/fact":      originals,
		"outbox-B/fact":         outbox,
		"jetstream-B/fact":      folderSize(b, filepath.Join(l.data, "nats", "jetstream")),
	} {
		b.ReportMetric(float64(bytes)/float64(l.Facts), unit)
	}
	b.ReportMetric(0, "ns/op")

	type relation struct {
		Name  string
		Bytes int64
	}
	largest, err := postgres.Select(b.Context(), db, pgx.RowToStructByPos[relation], `
		SELECT relname::text, pg_table_size(oid) FROM pg_class
		WHERE relnamespace = current_schema()::regnamespace AND relkind IN ('r', 'i') ORDER BY 2 DESC LIMIT 10`)
	Must(b, err)
	for _, r := range largest {
		b.Logf("%7.1f B/fact  %s", float64(r.Bytes)/float64(l.Facts), r.Name)
	}
}

func folderSize(b *testing.B, folder string) (bytes int64) {
	Must(b, filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			bytes += info.Size()
		}
		return err
	}))
	return bytes
}
