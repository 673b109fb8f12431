package bench_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/streams/topology"
)

const (
	urgentSource = "osv:urgent"
	// idleChanges are made one after the other. At most urgentRecords are made during a load.
	idleChanges   = 200
	urgentRecords = 1000
)

// latency times one changed record from stored to seen by a plain subscriber of vuln.consensus.
// Stored is the time that the observation's event took during its COMMIT, so the wait for the disk counts.
// It adds a source to the loaded hub.
func (l loaded) latency(b *testing.B) {
	b.Run("idle", func(b *testing.B) {
		hub := l.hub(b)
		u := startUrgentFeed(b, hub, idleChanges)
		hub.Do("publish") // or the first corpus would be written meanwhile
		for n := range idleChanges {
			u.revise(n)
			u.await(urgentID(n))
		}
		u.report()
	})
	b.Run("bulk", func(b *testing.B) {
		hub := loaded{data: b.TempDir()}.hub(b)
		u := startUrgentFeed(b, hub, urgentRecords, "--publish-every", "0")
		load := hub.Start("ingest", "osv:bulk", l.feed)
		// Changes keep to the clock. If each waited for the last, the slow spells would have the fewest samples.
		for n, ticks := 0, time.Tick(max(l.took/idleChanges, 100*time.Millisecond)); !load.Ended(); n++ {
			if <-ticks; n < urgentRecords {
				u.revise(n)
			}
		}
		if load.Wait() != 0 {
			b.Fatal("the load failed")
		}
		u.report()
	})
}

// urgentFeed is a file that a running hub watches, and a subscriber that notes when each change to it arrives.
type urgentFeed struct {
	b    *testing.B
	db   *pgxpool.Pool
	file string
	// revised is the file's content: every change so far, one a line.
	revised []byte
	// start is the last position of vuln.raw before any change.
	start   uint64
	written map[string]time.Time
	mu      sync.Mutex
	seen    map[string]time.Time
}

func urgentID(n int) string { return fmt.Sprintf("URGENT-%d", n) }

func urgentRecord(n int, fixed string) []byte {
	return fmt.Appendf(nil, `{"id":%q,"affected":[{"package":{"ecosystem":"Pub","name":"urgent_%d"},`+
		`"ranges":[{"type":"SEMVER","events":[{"introduced":"0"},{"fixed":%q}]}]}]}`, urgentID(n), n, fixed)
}

// startUrgentFeed stores the first revision of so many records, and starts the hub.
func startUrgentFeed(b *testing.B, hub *hubtest.Hub, records int, flags ...string) *urgentFeed {
	first := b.TempDir()
	for n := range records {
		Must(b, os.WriteFile(filepath.Join(first, urgentID(n)+".json"), urgentRecord(n, "1.0.0"), 0o644))
	}
	hub.Do("ingest", urgentSource, first)
	u := &urgentFeed{
		b: b, db: privateDatabase(b, hub.Data), file: filepath.Join(first, urgentID(0)+".json"),
		written: map[string]time.Time{}, seen: map[string]time.Time{},
	}
	head, err := outbox.Head(b.Context(), u.db, topology.Raw.Name)
	Must(b, err)
	u.start = head.Seq

	server := hub.Start(append([]string{"up", "--nats-listen", "127.0.0.1:0", "--watch", urgentSource + "=" + u.file, "--watch-every", "50ms"}, flags...)...)
	client, err := nats.Connect(server.Await(`subscribers may connect: url="?([^"\s]+)"?\n`))
	Must(b, err)
	b.Cleanup(client.Close)
	_, err = client.Subscribe("vuln.consensus.pub.*", u.note)
	Must(b, err)
	Must(b, client.Flush())
	Eventually(b, "every stage and relay is at work", func() bool {
		return Value[bool](b, u.db, `
			SELECT NOT EXISTS (SELECT FROM leases WHERE (job LIKE 'relay/%' OR job IN (SELECT stage FROM checkpoints))
			                   AND coalesce(worker, '') NOT IN (SELECT id FROM live_workers))`)
	})
	return u
}

func (u *urgentFeed) note(msg *nats.Msg) {
	now := time.Now()
	change, err := canonical.Decode[event.Consensus](msg.Data)
	if err != nil {
		u.b.Error(err)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, r := range change.Records {
		if r.Source == urgentSource && change.Before != nil && bytes.Contains(msg.Data, []byte(`"2.0.0"`)) {
			u.seen[r.ID] = now
		}
	}
}

// revise adds the second revision of a record to the file.
func (u *urgentFeed) revise(n int) { u.add(urgentID(n), urgentRecord(n, "2.0.0")) }

func (u *urgentFeed) add(id string, record []byte) {
	u.revised = append(append(u.revised, record...), '\n')
	Must(u.b, os.WriteFile(u.file+".next", u.revised, 0o644))
	u.written[id] = time.Now()
	Must(u.b, os.Rename(u.file+".next", u.file))
}

func (u *urgentFeed) await(id string) (seen time.Time) {
	Eventually(u.b, "the change to "+id+" is seen", func() bool {
		u.mu.Lock()
		defer u.mu.Unlock()
		seen = u.seen[id]
		return !seen.IsZero()
	})
	return seen
}

// stored returns when each change was committed.
func (u *urgentFeed) stored() map[string]time.Time {
	times := map[string]time.Time{}
	for seq := u.start; ; {
		events, err := outbox.Read(u.b.Context(), u.db, topology.Raw.Name, seq)
		Must(u.b, err)
		if len(events) == 0 {
			return times
		}
		for _, e := range events {
			observations, err := canonical.Decode[event.Observations](e.Data)
			Must(u.b, err)
			for _, o := range observations.Records {
				if _, revised := u.written[o.Record.ID]; revised && o.Record.Source == urgentSource && times[o.Record.ID].IsZero() {
					times[o.Record.ID] = e.Time
				}
			}
			seq = e.Position.Seq
		}
	}
}

// report also gives the time from the file, which shows any waiting before a change is stored.
func (u *urgentFeed) report() {
	var fromStore, fromFile []time.Duration
	for id := range u.written {
		u.await(id)
	}
	for id, stored := range u.stored() {
		seen := u.await(id)
		fromStore, fromFile = append(fromStore, seen.Sub(stored)), append(fromFile, seen.Sub(u.written[id]))
	}
	if len(fromStore) == 0 || slices.Min(fromStore) <= 0 {
		u.b.Fatalf("these cannot be the latencies: %v", fromStore)
	}
	milliseconds := func(all []time.Duration, quantile float64) float64 {
		slices.Sort(all)
		return all[int(math.Ceil(quantile*float64(len(all))))-1].Seconds() * 1000
	}
	u.b.ReportMetric(float64(len(fromStore)), "changes")
	u.b.ReportMetric(milliseconds(fromStore, 0.5), "p50-ms")
	u.b.ReportMetric(milliseconds(fromStore, 0.99), "p99-ms")
	u.b.ReportMetric(milliseconds(fromFile, 0.99), "from-file-p99-ms")
}
