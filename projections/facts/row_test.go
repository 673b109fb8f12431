package facts

import (
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/migrations"
	"github.com/vulnstream/vulnstream/schema/fact/facttest"
)

func TestMain(m *testing.M) { os.Exit(Run(m)) }

func TestAFactIsReadAsItWasWritten(t *testing.T) {
	db, record := Connect(t, DatabaseURL(t), migrations.Schema), int64(0)
	rapid.Check(t, func(rt *rapid.T) {
		want := facttest.Any[Row]().Draw(rt, "fact")
		record++
		if want.Record = record; rapid.Bool().Draw(rt, "many versions") {
			want.Applicability.Versions = slices.Repeat([]string{"1", "v2.0"}, packedVersions)
		}
		var changes Changes
		changes.Insert(&want)
		Must(t, pgx.BeginFunc(t.Context(), db, func(tx pgx.Tx) error { return changes.Write(t.Context(), tx) }))
		if got, err := OfRecords(t.Context(), db, []int64{record}); err != nil || !reflect.DeepEqual(got, []Row{want}) {
			rt.Fatalf("got %+v, %v", got, err)
		}
	})
}
