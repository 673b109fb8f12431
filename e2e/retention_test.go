package e2e_test

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/subscriber"
	"github.com/vulnstream/vulnstream/streams/topology"
)

func TestEverythingWorksOnPrunedEvents(t *testing.T) {
	t.Parallel()
	hub := hubtest.Shared(t)
	horizon := func(s streams.Stream) uint64 {
		bounds, err := outbox.Bounds(t.Context(), hub.DB, s.Name)
		Must(t, err)
		return bounds.Horizon
	}
	api := hub.Serve("up", "--publish-every=0")
	following := subscriber.Subscription{Hub: api.Client, Stream: subscriber.Facts, Log: Logger(t)}
	reference, late := &strictCopy{}, &strictCopy{}
	hub.Ingest(feed(t, 30, 1))
	Must(t, late.follow(t, following))
	hub.Ingest(feed(t, 30, 2))
	if hub.Do("prune", "--keep-events=0"); horizon(topology.Facts) > 0 || horizon(topology.Claims) == 0 {
		t.Fatal("before the first corpus, only the internal streams may be pruned, and they must")
	}
	hub.Do("publish")
	published := headOf(t, hub, topology.Facts).Seq
	hub.Ingest(feed(t, 30, 3))
	Must(t, reference.follow(t, following))
	digest := hub.Do("digest", "--history")
	if hub.Do("prune"); horizon(topology.Facts) > 0 {
		t.Fatal("events younger than a day were pruned")
	}

	api.Process.Stop()
	Exec(t, hub.DB, `INSERT INTO consumers SELECT name, 'sleeper', 'h', epoch, 0, now() - interval '25 hours' FROM streams WHERE name = 'VULN_FACTS'`)
	api = hub.Serve("up", "--publish-every=0", "--database-budget=1MiB") // a closed gate waives the retention
	api.Process.Await(`has lapsed.*consumer=sleeper`)
	Eventually(t, "the facts are pruned up to the corpus", func() bool { return horizon(topology.Facts) == published })

	hub.NATS.Wipe()
	api.Process.Stop()
	if out := hub.Do("replay"); !strings.Contains(out, "0 events") {
		t.Errorf("the replay says:\n%s", out)
	}
	hub.Do("verify")
	expectSame(t, "the digest", hub.Do("digest", "--history"), digest)
	api = hub.Serve("up", "--publish-every=0")
	following.Hub = api.Client
	for _, args := range [][]string{nil, {"--server", api.URL}} {
		out := hub.Try("", append([]string{"tail", "vuln.facts", "--from=1", "--no-follow", "--json"}, args...)...)
		if lines := uint64(strings.Count(out.Stdout, "\n")); out.Code != 0 || lines != headOf(t, hub, topology.Facts).Seq-published || !strings.Contains(out.Stderr, "no longer kept") {
			t.Errorf("tail %q printed %d events, and: %s", args, lines, out.Stderr)
		}
	}
	api.Refuses(http.StatusGone, "horizon", "GET /streams/VULN_FACTS/events", "")
	if Must(t, late.follow(t, following)); late.fromCorpus == 0 || !maps.Equal(late.rows, reference.rows) {
		t.Errorf("from below the horizon a subscriber came to %d facts, not %d", len(late.rows), len(reference.rows))
	}

	Exec(t, hub.DB, `DELETE FROM outbox WHERE stream = 'VULN_FACTS' AND last_seq > $1`, published)
	if out := hub.Try("", "verify"); out.Code != 1 {
		t.Errorf("verify takes lost events for pruned ones: %s", out.Stdout)
	}
}

func ageByThreeDays(t *testing.T, hub *hubtest.Hub) {
	Exec(t, hub.DB, `
		UPDATE observations SET observed_at = observed_at - interval '72 hours';
		UPDATE generations SET started_at = started_at - interval '72 hours', observed_at = observed_at - interval '72 hours',
		                       finished_at = finished_at - interval '72 hours'`)
}

// revisionSpans lists when each revision began and ended, which no digest covers.
func revisionSpans(t *testing.T, hub *hubtest.Hub) string {
	return Value[string](t, hub.DB, `
		SELECT string_agg(line, e'\n' ORDER BY line) FROM (
		    SELECT concat_ws(' ', record, since, until, id, says, tombstoned) FROM fact_revisions
		    UNION ALL SELECT concat_ws(' ', record, since, until, document, observation) FROM advisory_revisions) spans (line)`)
}

func TestAHistoryHorizon(t *testing.T) {
	t.Parallel()
	hub := hubtest.Shared(t)
	api := hub.Serve("up", "--publish-every=0")
	request := match.Request{Explain: true, Components: []match.Query{{Purl: "pkg:pypi/late@1.0"}}}
	for i := range 12 {
		request.Components = append(request.Components, match.Query{Purl: fmt.Sprintf("pkg:npm/package-%d@1.0.5", i)})
	}
	body := func(at time.Time) string {
		request.AsOf = at
		return string(canonical.Encode(request))
	}
	results := func(at time.Time) string {
		return string(canonical.Encode(hubtest.Call[match.Answer](api, "POST /match", body(at)).Results))
	}
	count := func(table string) int { return Value[int](t, hub.DB, `SELECT count(*) FROM `+table) }
	late := func(affected string) string {
		return saved(t, "late.json", `{"id":"LATE-1","affected":`+affected+`}`)
	}

	hub.Do("ingest", "osv:shared", feed(t, 3, 1)) // its documents stay in force here when they are superseded below
	hub.Ingest(feed(t, 30, 1))
	hub.Ingest(late(`[]`))
	hub.Ingest(late(`[{"package":{"ecosystem":"PyPI","name":"late"},"versions":["1.0"]}]`))
	hub.Try("", "ingest", "osv", late(`7`)) // unreadable, so the one before stays in force
	hub.Ingest(feed(t, 30, 2))
	for range 3 {
		hub.Do("ingest", "kev", saved(t, "kev.json", kevCatalog("CVE-2099-1001", "CVE-2099-1002")), "--complete")
	}
	hub.Do("ingest", "kev", saved(t, "kev.json", kevCatalog("CVE-2099-1002")), "--complete")
	hub.Ingest(feed(t, 30, 3))
	ageByThreeDays(t, hub)
	hub.Ingest(feed(t, 30, 1))
	yesterday, longAgo := time.Now().Add(-24*time.Hour), time.Now().Add(-60*time.Hour)
	digest, then, now, observations, passes := hub.Do("digest"), results(yesterday), results(time.Time{}), count("observations"), count("generations")
	if then == now || !strings.Contains(now, "LATE-1") || count("refusals") == 0 {
		t.Fatal("the feeds test nothing")
	}
	if hub.Do("prune"); count("observations") != observations || count("generations") != passes-2 {
		t.Fatalf("with no horizon, %d observations and %d passes went, want 0 and 2", observations-count("observations"), passes-count("generations"))
	}

	// A pass that is running may be about to observe any document.
	documents, readings := count("documents"), count("readings")
	Exec(t, hub.DB, `
		INSERT INTO generations (source, origin) VALUES ('osv:shared', 'file');
		INSERT INTO workers VALUES ('w', 'connector/osv:shared', 'test', false, now(), now() + interval '1 hour');
		UPDATE leases SET worker = 'w' WHERE job = 'connector/osv:shared'`)
	Eventually(t, "the observations are pruned", func() bool { return strings.Contains(hub.Do("prune", "--keep-history=48h"), "osv:shared is running") })
	if count("observations") == observations || count("documents") != documents {
		t.Fatal("observations must go beside a running pass, and documents must not")
	}
	if readings == 0 || count("readings") > 0 {
		t.Errorf("of %d readings of files, %d outlived the history that they rest on", readings, count("readings"))
	}
	Exec(t, hub.DB, `DELETE FROM workers WHERE id = 'w'`)
	Eventually(t, "the documents are pruned", func() bool { hub.Do("prune", "--keep-history=48h"); return count("documents") < documents })
	if count(`leases WHERE worker = 'w'`) > 0 {
		t.Error("a frozen pass could still observe a document that has gone")
	}
	Exec(t, hub.DB, `DELETE FROM generations WHERE state = 'running'`)
	if n := count(`advisory_revisions WHERE ended < now() - interval '48 hours'`) + count(`fact_revisions WHERE ended < now() - interval '48 hours'`); n > 0 {
		t.Errorf("%d revisions that ended before the horizon are left", n)
	}

	history, shown := hub.Do("digest", "--history"), hub.Do("show", "CVE-2099-1001", "--history")
	if !strings.Contains(shown, "History is kept from") {
		t.Errorf("show does not say where history starts:\n%s", shown)
	}
	spans := revisionSpans(t, hub)
	check := func(when string) {
		expectSame(t, "the revisions "+when, revisionSpans(t, hub), spans)
		expectSame(t, "the digest "+when, hub.Do("digest"), digest)
		expectSame(t, "the digest with history "+when, hub.Do("digest", "--history"), history)
		expectSame(t, "the history "+when, hub.Do("show", "CVE-2099-1001", "--history"), shown)
		expectSame(t, "yesterday's answer "+when, results(yesterday), then)
		expectSame(t, "today's answer "+when, results(time.Time{}), now)
		api.Refuses(http.StatusBadRequest, "keeps history only from", "POST /match", body(longAgo))
		hub.Do("verify")
	}
	check("after pruning")
	backup, seed := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "seed")
	hub.Do("backup", backup)
	Exec(t, hub.DB, `DELETE FROM history_horizon`)
	hub.Do("restore", "--replace", backup)
	check("after a restore, which rebuilds")

	hub.Do("seed", "export", seed)
	other := hubtest.Shared(t)
	other.Do("seed", "import", "--trust", saved(t, "key.pub", hub.Do("key")), seed)
	expectSame(t, "a seeded hub's digest", other.Do("digest"), digest)

	// The seed's copies stay beneath the later revisions, so history goes from the middle.
	for _, seed := range []uint64{4, 5, 1} {
		other.Ingest(feed(t, 30, seed))
	}
	other.Ingest(feed(t, 20, 6))
	ageByThreeDays(t, other)
	other.Ingest(feed(t, 10, 7))
	digest = other.Do("digest")
	other.Do("prune", "--keep-history=48h", "--compact")
	if most := Value[int](t, other.DB, `SELECT max(n) FROM (SELECT count(*) FROM observations GROUP BY record) each (n)`); most != 3 {
		t.Errorf("a record has %d observations, want the seed's, the one at the horizon and one since", most)
	}
	history, spans = other.Do("digest", "--history"), revisionSpans(t, other)
	other.Do("verify")
	other.Do("rebuild")
	expectSame(t, "the seeded hub's digest", other.Do("digest"), digest)
	expectSame(t, "its digest with history", other.Do("digest", "--history"), history)
	expectSame(t, "its revisions", revisionSpans(t, other), spans)
}
