package bench_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/sourcegraph/conc/pool"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/pipeline/postgres/private"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/corpustest"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/topology"
)

var (
	watchedSBOMs    = flag.Int("sboms", 10_000, "how many SBOMs are watched")
	watchAdvisories = flag.Int("advisories", 100, "how many new advisories land on them, at least 2")
)

// BenchmarkWatch times new advisories, one at a time, from their commit to each affected image's
// finding.opened being read from its tenant's feed over HTTP. Each image of each advisory is one sample.
func BenchmarkWatch(b *testing.B) {
	f := newFleet(b, *watchedSBOMs, *workloadSeed)
	hub := loaded{data: b.TempDir()}.hub(b)
	hub.Do(fiveZips(b)...)
	db := privateDatabase(b, hub.Data)
	for _, source := range []string{"kev", "epss"} {
		hub.Do("ingest", source, corpustest.Path(b, source))
	}
	u := &urgentFeed{b: b, db: db, file: filepath.Join(b.TempDir(), "urgent.json"), written: map[string]time.Time{}}
	Must(b, os.WriteFile(u.file, urgentRecord(-1, "1.0.0"), 0o644))
	forgetPeak(b)
	api := hub.Serve("up", "--nats-listen=127.0.0.1:0", "--publish-every=0", "--watch", urgentSource+"="+u.file, "--watch-every=50ms")
	tenants := make([]hubtest.API, len(tenantShares))
	for i := range tenants {
		tenants[i] = hub.AsTenant(api, fmt.Sprint("team-", i))
	}
	scans := scansDatabase(b, hub.Data)
	f.submit(b, scans, tenants)

	raw, err := outbox.Head(b.Context(), db, topology.Raw.Name)
	Must(b, err)
	consensus, err := outbox.Head(b.Context(), db, topology.Consensus.Name)
	Must(b, err)
	u.start = raw.Seq
	exposures := f.exposures(*watchAdvisories)
	rand.New(rand.NewPCG(*workloadSeed, 1)).Shuffle(len(exposures), func(i, j int) { exposures[i], exposures[j] = exposures[j], exposures[i] })
	pages := land(b, u, exposures, scans, tenants)
	f.report(b, exposures, pages, u.stored(), announced(b, db, consensus.Seq))

	b.ReportMetric(float64(Value[int64](b, scans, `SELECT pg_database_size(current_database())`))/(1<<20), "database-MiB")
	api.Process.Stop()
	b.ReportMetric(float64(api.Process.PeakMiB()), "peak-MiB")
	b.ReportMetric(0, "ns/op")
}

func scansDatabase(b *testing.B, data string) *pgxpool.Pool {
	cluster, err := private.Open(b.Context(), filepath.Join(data, "postgres"), nil)
	Must(b, err)
	b.Cleanup(func() { Must(b, cluster.Close()) })
	return Connect(b, cluster.URL("vulnstream_scans"))
}

// submit hands in every image, and returns when all are evaluated.
func (f *fleet) submit(b *testing.B, scans *pgxpool.Pool, tenants []hubtest.API) {
	start, clients := time.Now(), pool.New().WithErrors().WithFirstError().WithMaxGoroutines(2)
	for image, tenant := range f.tenants {
		clients.Go(func() error {
			_, err := tenants[tenant].Send(b.Context(), http.MethodPost, "/scans/images/"+fleetDigest(image), f.sbom(image))
			return err
		})
	}
	Must(b, clients.Wait())
	b.ReportMetric(float64(len(f.images))/time.Since(start).Seconds(), "submissions/s")
	for ticks := time.Tick(200 * time.Millisecond); !hubtest.WatchIsIdle(b, scans); <-ticks { // it may take longer than Eventually waits
		if tenants[0].Process.Ended() {
			b.Fatal("the hub has ended")
		}
	}
	b.ReportMetric(float64(len(f.images))/time.Since(start).Seconds(), "evaluated/s")
	hubtest.AwaitFindings(b, scans, tenants...)
	if n := Value[int](b, scans, `SELECT count(*) FROM watched WHERE policy IS NOT NULL AND problem = ''`); n != len(f.images) {
		b.Fatalf("%d of %d images are evaluated", n, len(f.images))
	}
	b.ReportMetric(Value[float64](b, scans, `SELECT count(*)::float8 FROM findings`)/float64(len(f.images)), "findings/image")
	b.Logf("%d images of %d distinct packages were evaluated in %s", len(f.images), len(f.purls), time.Since(start).Round(time.Second))
}

// readPage is a page of a tenant's feed, with the time at which its reader had it.
type readPage struct {
	events []streams.Envelope
	at     time.Time
}

// land adds an advisory on each exposure once the last has been dealt with, and returns what each tenant read meanwhile.
func land(b *testing.B, u *urgentFeed, exposures []exposure, scans *pgxpool.Pool, tenants []hubtest.API) [][]readPage {
	var read atomic.Int64
	pages, heads := make([][]readPage, len(tenants)), make([]uint64, len(tenants))
	for i, tenant := range tenants {
		state := hubtest.Call[streams.State](tenant, "GET /scans/feed", "")
		heads[i] = state.Head
		defer Go(b, func(ctx context.Context) error {
			for seq := state.Head; ; {
				page, err := hubclient.Get[streams.Page](ctx, tenant.Client, fmt.Sprintf("/scans/feed/events?epoch=%s&after=%d&wait=20&limit=10000", state.Epoch, seq))
				if err != nil {
					return err
				}
				pages[i], seq = append(pages[i], readPage{page.Events, time.Now()}), page.Next
				read.Add(int64(len(page.Events)))
			}
		})()
	}
	var wanted int64
	for n, e := range exposures {
		for _, copies := range e.copies {
			wanted += int64(copies)
		}
		u.add(urgentID(n), fmt.Appendf(nil, `{"id":%q,"summary":"A new flaw","database_specific":{"severity":"HIGH"},"affected":[{"package":{"ecosystem":"npm","name":%q},`+
			`"ranges":[{"type":"SEMVER","events":[{"introduced":"0"},{"fixed":"99999999.0.0"}]}]}]}`, urgentID(n), e.name))
		Eventually(b, "every image with "+e.name+" is told", func() bool { return read.Load() >= wanted })
		hubtest.AwaitFindings(b, scans, tenants...)
	}
	for i, tenant := range tenants {
		wanted -= int64(hubtest.Call[streams.State](tenant, "GET /scans/feed", "").Head - heads[i])
	}
	if wanted != 0 {
		b.Fatalf("the feeds have %d events too many", -wanted)
	}
	return pages
}

// announced returns when consensus first spoke of each record, after a sequence.
func announced(b *testing.B, db *pgxpool.Pool, seq uint64) map[string]time.Time {
	for times := map[string]time.Time{}; ; {
		events, err := outbox.Read(b.Context(), db, topology.Consensus.Name, seq)
		if Must(b, err); len(events) == 0 {
			return times
		}
		for _, e := range events {
			change, err := canonical.Decode[event.Consensus](e.Data)
			Must(b, err)
			if seq = e.Position.Seq; times[change.Vulnerability].IsZero() {
				times[change.Vulnerability] = e.Time
			}
		}
	}
}

// report fails unless exactly the images that have a package were told, once for each version of it.
func (f *fleet) report(b *testing.B, exposures []exposure, pages [][]readPage, stored, announced map[string]time.Time) {
	images, told, last := map[string]int{}, map[string]map[int]int{}, map[string]map[int]time.Time{}
	for image := range f.images {
		images[fleetDigest(image)] = image
	}
	for id := range stored {
		told[id], last[id] = map[int]int{}, map[int]time.Time{}
	}
	for tenant, read := range pages {
		for _, page := range read {
			for _, e := range page.events {
				opened, err := canonical.Decode[scan.FindingEvent](e.Data)
				image, known := images[opened.Image]
				id := opened.Finding.Vulnerability
				if err != nil || e.Type != scan.TypeFindingOpened || !known || f.tenants[image] != tenant || told[id] == nil {
					b.Fatalf("tenant %d was told %s %s: %v", tenant, e.Type, e.Data, err)
				}
				told[id][image]++
				last[id][image] = page.at
			}
		}
	}
	var all, fromConsensus, everywhere, wholeAdvisory []time.Duration
	for n, e := range exposures {
		id := urgentID(n)
		if !maps.Equal(told[id], e.copies) || announced[id].IsZero() {
			b.Fatalf("%d images have %s, and these %d were told: %v", len(e.copies), e.name, len(told[id]), told[id])
		}
		for _, at := range last[id] {
			all, fromConsensus = append(all, at.Sub(stored[id])), append(fromConsensus, at.Sub(announced[id]))
		}
		own := all[len(all)-len(e.copies):]
		if wholeAdvisory = append(wholeAdvisory, slices.Max(own)); len(own) == len(f.images) {
			everywhere = append(everywhere, own...)
		}
	}
	b.ReportMetric(float64(len(all)), "images-told")
	for prefix, times := range map[string][]time.Duration{"": all, "from-consensus-": fromConsensus, "in-every-image-": everywhere, "last-image-": wholeAdvisory} {
		slices.Sort(times)
		for name, quantile := range map[string]float64{"p50": 0.5, "p99": 0.99, "max": 1} {
			b.ReportMetric(times[int(math.Ceil(quantile*float64(len(times))))-1].Seconds()*1000, prefix+name+"-ms")
		}
	}
}
