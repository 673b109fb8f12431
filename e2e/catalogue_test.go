package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/catalogue"
	"github.com/vulnstream/vulnstream/projections/corpus"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/manifest"
	"github.com/vulnstream/vulnstream/streams/topology"
)

func TestACorpusWithNoFactsDoesNotOutlastTheFirstOnes(t *testing.T) {
	t.Parallel()
	hub := hubtest.Shared(t)
	hub.Serve("up", "--publish-every=1h")
	published := func(hasFacts bool) func() bool {
		return func() bool {
			e, _ := catalogue.Latest(t.Context(), hub.DB)
			return e.Installed && e.Facts > 0 == hasFacts
		}
	}
	load(t, hub, []sourced{scoresOf(1, "0.02")})
	Eventually(t, "the scores are published", published(false))
	hub.Ingest(feed(t, 2, 1))
	Eventually(t, "the facts are published", published(true))
}

// Each step goes on from the last.
func TestCorporaAreSignedKeptServedAndPulled(t *testing.T) {
	t.Parallel()
	hub, dir := hubtest.Shared(t), t.TempDir()
	api, operator := hub.Serve("up", "--publish-every=0"), hub.Token("operate")
	own, pulled, keyFile := corpus.Folder(hub.Data+"/corpus"), filepath.Join(dir, "pulled"), filepath.Join(dir, "hub.pub")
	Must(t, os.WriteFile(keyFile, []byte(hub.Do("key")), 0o600))
	reader := hubtest.Embedded(t, filepath.Join(dir, "no-hub"))

	publish := func() catalogue.Entry {
		return hubtest.JSON[catalogue.Entry](reader, "", "publish", "--server", api.URL, "--token", operator)
	}
	pull := func(args ...string) corpus.Pulled {
		return hubtest.JSON[corpus.Pulled](reader, "", append([]string{"corpus", "pull", api.URL, pulled}, args...)...)
	}
	fails := func(words string, args ...string) {
		t.Helper()
		if got := reader.Try("", args...); got.Code != 2 || !strings.Contains(got.Stderr, words) {
			t.Errorf("%q: %+v, want %q", args, got, words)
		}
	}
	// after returns the newest entry, once it is later than last and the folder has followed.
	after := func(last catalogue.Entry) (e catalogue.Entry) {
		t.Helper()
		Eventually(t, "the corpus is signed again", func() bool {
			e, _ = catalogue.Latest(t.Context(), hub.DB)
			return e.Installed && e.Sequence > last.Sequence
		})
		return e
	}
	events := func() uint64 { return headOf(t, hub, topology.Corpus).Seq }
	handle := func(e catalogue.Entry) string { return "GET /corpus/manifests/" + e.Manifest.String() }
	const rows = "/sections/matcher-rows"

	api.Refuses(http.StatusNotFound, "no corpus yet", "GET /corpus/current", "")
	api.Refuses(http.StatusUnauthorized, "operate", "POST /corpus", "")
	fails("nothing to publish", "publish", "--server", api.URL, "--token", operator)
	hub.Ingest(feed(t, 20, 1))
	a := publish()

	// Files, whole and in part.
	for _, route := range []string{"GET /corpus/current", handle(a), handle(a) + rows} {
		whole := api.Try(route, "")
		etag := whole.Header.Get("ETag")
		rest := api.Try(route, "", "Range", "bytes=10-", "If-Range", etag)
		if whole.Status != http.StatusOK || rest.Status != http.StatusPartialContent || rest.Body != whole.Body[10:] ||
			api.Try(route, "", "If-None-Match", etag).Status != http.StatusNotModified ||
			api.Try(route, "", "Range", "bytes=10-", "If-Range", `"other"`).Body != whole.Body {
			t.Errorf("%s: %d, and %d for a range", route, whole.Status, rest.Status)
		}
		api.Refuses(http.StatusRequestedRangeNotSatisfiable, "Range", route, "", "Range", "bytes=99999999-")
	}
	api.Refuses(http.StatusNotFound, "no section", handle(a)+"/sections/other", "")
	api.Refuses(http.StatusNotFound, "no such corpus", "GET /corpus/manifests/"+canonical.Hash("other").String(), "")
	api.Refuses(http.StatusBadRequest, "64 hex", "GET /corpus/manifests/latest", "")
	apart := hub.Serve("run", "api", "--corpus-dir", t.TempDir())
	apart.Refuses(http.StatusServiceUnavailable, "--corpus-dir", handle(a)+rows, "")
	apart.Process.Stop()

	// A pull, and a match from it.
	fails("--trust", "corpus", "pull", api.URL, pulled)
	fails("401", "corpus", "pull", api.URL, pulled, "--trust", keyFile, "--token", "wrong")
	if got := pull("--trust", keyFile, "--token", hub.Token("read")); got.Manifest != a.Manifest || got.Sequence != a.Sequence {
		t.Errorf("pulled %+v, published %+v", got, a)
	}
	if got := reader.Try("", "match", "--corpus", pulled, "pkg:npm/package-1@1.0.0-rc"); !strings.Contains(got.Stdout, "CVE-2099-") {
		t.Errorf("a match from the pulled corpus: %+v", got)
	}

	// No change gives a new signature, and no event.
	if same := publish(); same.Manifest != a.Manifest || !same.Signed.After(a.Signed) || same.Published != a.Published || events() != 1 {
		t.Errorf("%+v after %+v, with %d events", same, a, events())
	} else if got := pull(); got.Changed || got.Bytes != 0 || got.Signed != same.Signed {
		t.Errorf("pulling it: %+v", got)
	}

	// A commit that fails leaves no handle and removes nothing.
	Exec(t, hub.DB, `CREATE TABLE backup AS SELECT * FROM publications`)
	hub.Ingest(feed(t, 20, 2))
	b := publish()
	hub.Ingest(feed(t, 20, 3))
	Exec(t, hub.DB, `ALTER TABLE publications ADD CONSTRAINT interrupted CHECK (envelope IS NULL) NOT VALID`)
	asking := hub.Start("publish", "--server", api.URL, "--token", operator)
	api.Process.Await("interrupted")
	written, _ := filepath.Glob(string(own) + "/*.manifest.json")
	served := 0
	for _, path := range written {
		if api.Try("GET /corpus/manifests/sha256:"+filepath.Base(path)[:64]+rows, "").Status != http.StatusNotFound {
			served++
		}
	}
	if current, err := own.Current(); err != nil || current.Manifest != b.Manifest || len(written) != 3 || served != 2 || events() != 2 {
		t.Errorf("the folder is at %+v, %v, and %d of %d manifests are served", current, err, served, len(written))
	}
	Exec(t, hub.DB, `ALTER TABLE publications DROP CONSTRAINT interrupted`)
	asking.Wait()

	// Two are kept, and a reclaimed one can come back.
	c := after(b)
	api.Refuses(http.StatusGone, "no longer kept", handle(a), "")
	api.Refuses(http.StatusGone, "no longer kept", handle(a)+rows, "")
	if _, err := own.ReadManifest(a.Manifest); err == nil || api.Try(handle(b)+rows, "").Status != http.StatusOK {
		t.Error("the kept corpora are not the newest two")
	}
	hub.Ingest(feed(t, 20, 1))
	last := publish()
	if last.Manifest != a.Manifest || events() != 4 || pull().Sequence != last.Sequence || api.Try(handle(c), "").Status != http.StatusOK {
		t.Errorf("going back to the first corpus: %+v, with %d events", last, events())
	}

	// Whatever is lost, the corpus comes back unasked, and a reader sees no rollback.
	for _, loss := range []func(){
		func() { Must(t, os.RemoveAll(string(own))) },
		func() { Exec(t, hub.DB, `DELETE FROM publications; INSERT INTO publications SELECT * FROM backup`) },
		func() {
			Must(t, pgx.BeginFunc(t.Context(), hub.DB, func(tx pgx.Tx) error { return outbox.NewEpoch(t.Context(), tx, topology.Advisories.Name) }))
		},
	} {
		loss()
		last = after(last)
		Must(t, os.Remove(corpus.Folder(pulled).ManifestPath(a.Manifest)))
		if got := pull(); got.Manifest != a.Manifest || got.Sequence != last.Sequence {
			t.Errorf("pulled %+v, published %+v", got, last)
		}
	}
	signed, err := manifest.Unverified([]byte(api.Try("GET /corpus/current", "").Body))
	if Must(t, err); signed.Position(topology.Advisories.Name).Epoch != headOf(t, hub, topology.Advisories).Epoch || events() != 5 {
		t.Errorf("after a new epoch: %+v, with %d events", signed, events())
	}

	// A new key signs the same corpus.
	next := filepath.Join(dir, "next.key")
	hub.Do("issuer", "keygen", next)
	api.Process.Stop()
	api = hub.Serve("up", "--publish-every=0", "--signing-key", next)
	last = after(last)
	fails("no trusted key", "corpus", "pull", api.URL, pulled)
	if got := pull("--trust", keyFile, "--trust", next+".pub"); got.Changed || got.Sequence != last.Sequence {
		t.Errorf("after a rotation: %+v", got)
	}

	// An idle hub signs afresh, and the budget spares only the newest.
	api.Process.Stop()
	api = hub.Serve("up", "--publish-every=1ms", "--signing-key", next, "--corpus-budget-mib=0")
	if last = after(last); last.Manifest != a.Manifest || events() != 5 {
		t.Errorf("unasked: %+v, with %d events", last, events())
	}
	hub.Ingest(feed(t, 20, 2))
	publish()
	api.Refuses(http.StatusGone, "no longer kept", handle(a), "")
	if got := pull(); got.Manifest != b.Manifest {
		t.Errorf("with no budget: %+v", got)
	}
}
