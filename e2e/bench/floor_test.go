package bench_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/sourcegraph/conc/pool"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/embedded"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// A chore is a part of the floor, with all that it needs at hand.
type chore func(context.Context) error

// floor times the least that a load can do: COPY its rows into the same tables,
// publish its events, and read those that the stages read. Nothing is parsed,
// hashed, compressed or looked up, and the servers are running beforehand.
// It is the faster of two ways: everything at once, and one thing after another.
func (l loaded) floor(b *testing.B) {
	if l.Facts > largeFacts {
		b.Skip("a load of this size has pruned its events")
	}
	source := privateDatabase(b, l.data)
	events, rows := readEvents(b, source), b.TempDir()
	b.ReportMetric(0, "ns/op")
	var times []time.Duration
	for _, width := range []int{100, 1} {
		data := b.TempDir()
		hubtest.Embedded(b, data).Do("status")
		target, stopPostgres := openPrivate(b, data)
		bus, stopNATS := startBus(b, data)
		chores := append(copies(b, source, target, rows), relays(b, bus, events)...)

		Exec(b, source, `CHECKPOINT`)
		runtime.GC()
		start := time.Now()
		running := pool.New().WithMaxGoroutines(width).WithContext(b.Context()).WithCancelOnError().WithFirstError()
		for _, do := range chores {
			running.Go(do)
		}
		Must(b, running.Wait())
		times = append(times, time.Since(start))

		if got := Value[int](b, target, `SELECT count(*) FROM facts`); got != l.Facts {
			b.Fatalf("the floor wrote %d of %d facts", got, l.Facts)
		}
		stopNATS()
		stopPostgres()
		Must(b, os.RemoveAll(data))
	}
	floor := slices.Min(times).Seconds()
	b.ReportMetric(floor, "s")
	b.ReportMetric(slices.Max(times).Seconds(), "slower-way-s")
	b.ReportMetric(float64(l.Facts)/floor, "facts/s")
	b.ReportMetric(l.took.Seconds()/floor, "load/floor")
}

// copies returns a COPY for each table that the load filled, from a file in dir.
func copies(b *testing.B, source, target *pgxpool.Pool, dir string) (chores []chore) {
	tables, err := postgres.Select(b.Context(), source, pgx.RowTo[string], `
		SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace ORDER BY pg_table_size(oid) DESC`)
	Must(b, err)
	for _, table := range tables {
		if filled := `SELECT EXISTS (SELECT FROM ` + table + `)`; !Value[bool](b, source, filled) || Value[bool](b, target, filled) {
			continue
		}
		file, err := os.Create(filepath.Join(dir, table))
		Must(b, err)
		Must(b, source.AcquireFunc(b.Context(), func(conn *pgxpool.Conn) error {
			_, err := conn.Conn().PgConn().CopyTo(b.Context(), file, `COPY `+table+` TO STDOUT (FORMAT binary)`)
			return errors.Join(err, file.Sync())
		}))
		_, err = file.Seek(0, 0)
		Must(b, err)
		chores = append(chores, func(ctx context.Context) error {
			defer file.Close()
			return target.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
				if _, err := conn.Exec(ctx, `SET session_replication_role = replica`); err != nil { // the outbox's rows have their numbers
					return err
				}
				_, err := conn.Conn().PgConn().CopyFrom(ctx, file, `COPY `+table+` FROM STDIN (FORMAT binary)`)
				return err
			})
		})
	}
	return chores
}

// readEvents returns each stream's events, in the runs in which a relay reads them.
func readEvents(b *testing.B, db postgres.DB) map[streams.Stream][][]streams.Event {
	all := map[streams.Stream][][]streams.Event{}
	for _, s := range topology.All() {
		for seq := uint64(0); ; {
			run, err := outbox.Read(b.Context(), db, s.Name, seq)
			if Must(b, err); len(run) == 0 {
				break
			}
			all[s], seq = append(all[s], run), run[len(run)-1].Position.Seq
		}
	}
	return all
}

// startBus joins the embedded NATS of a data folder, or starts it as a hub does.
func startBus(b *testing.B, data string) (bus *streams.Bus, stop func()) {
	options := embedded.Options{Dir: filepath.Join(data, "nats")}
	for _, s := range topology.Public() {
		options.Public, options.PublicStreams = append(options.Public, s.Wildcard()), append(options.PublicStreams, s.Name)
	}
	node, err := embedded.Open(b.Context(), options)
	Must(b, err)
	conn, err := node.Connect()
	Must(b, err)
	bus, err = streams.NewBus(conn)
	Must(b, err)
	return bus, func() { Must(b, node.Close()) }
}

var errAllRead = errors.New("the last event was read")

// relays returns the publishing of each stream, followed by its reading if a deriving stage has it as its input.
func relays(b *testing.B, bus *streams.Bus, events map[streams.Stream][][]streams.Event) (chores []chore) {
	for s, runs := range events {
		last := runs[len(runs)-1]
		head := last[len(last)-1].Position
		start := streams.Position{Epoch: head.Epoch}
		Must(b, bus.Reset(b.Context(), s, start))
		chores = append(chores, func(ctx context.Context) error {
			for _, run := range runs {
				if err := bus.Publish(ctx, run); err != nil {
					return err
				}
			}
			return nil
		})
		if !slices.Contains([]streams.Stream{topology.Raw, topology.Claims, topology.Facts}, s) {
			continue
		}
		chores = append(chores, func(ctx context.Context) error {
			if err := bus.Follow(ctx, s, start, func(e streams.Event, _ bool) error {
				if e.Position == head {
					return errAllRead
				}
				return nil
			}); !errors.Is(err, errAllRead) {
				return err
			}
			return nil
		})
	}
	return chores
}
