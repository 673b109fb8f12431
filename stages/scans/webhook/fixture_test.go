package webhook

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/tenants/migrations"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/topology"
)

func TestMain(m *testing.M) { os.Exit(Run(m)) }

// request is what a receiver saw.
type request struct {
	path, id, key string
	status        int
}

// fixture is a tenants' database with a receiver that the stage allows.
type fixture struct {
	Stage
	tb  testing.TB
	url string

	mu       sync.Mutex
	requests []request
	answer   func(*http.Request, request) int
}

func newFixture(tb testing.TB) *fixture {
	f := &fixture{tb: tb}
	server := httptest.NewServer(http.HandlerFunc(f.receive))
	tb.Cleanup(server.Close)
	bus := StartNATS(tb).Bus()
	f.url, f.Stage = server.URL, Stage{Runner: Runner(tb, nil, migrations.Schema), Allowed: allow(tb, server.URL)}
	f.Bell, f.Retries = bus, Retries{Timeout: Patience, FirstPause: time.Millisecond, LongestPause: 4 * time.Millisecond, Tries: 1, Over: time.Hour}
	Must(tb, f.Announce(tb.Context()))
	return f
}

func (f *fixture) receive(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a stopped sender may cut it short
	envelope, err := canonical.Decode[streams.Envelope](body)
	if err != nil {
		return
	}
	event, _ := canonical.Decode[scan.FindingEvent](envelope.Data) // the tests compare its key
	seen := request{path: r.URL.Path, id: r.Header.Get("webhook-id"), key: event.Key, status: http.StatusNoContent}
	f.mu.Lock()
	answer := f.answer
	f.mu.Unlock()
	if answer != nil {
		seen.status = answer(r, seen)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, seen)
	w.WriteHeader(seen.status)
}

func (f *fixture) answerWith(answer func(*http.Request, request) int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answer = answer
}

func always(status int) func(*http.Request, request) int {
	return func(*http.Request, request) int { return status }
}

func (f *fixture) seen(path string) []request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.requests), func(r request) bool { return r.path != path })
}

func (f *fixture) desk(t scan.Tenant) Desk { return Desk{Runner: f.Runner, Tenant: t} }

// hook is a webhook to a path of the receiver.
type hook struct {
	Desk
	f        *fixture
	id, path string
}

func (f *fixture) add(t scan.Tenant, path string) hook {
	f.tb.Helper()
	added, err := f.desk(t).Add(f.tb.Context(), f.url+path)
	Must(f.tb, err)
	return hook{f.desk(t), f, added.ID, path}
}

func (h hook) await(what string, condition func(scan.Webhook) bool) (w scan.Webhook) {
	h.f.tb.Helper()
	Eventually(h.f.tb, what, func() bool {
		list, err := h.List(h.f.tb.Context())
		Must(h.f.tb, err)
		w = list.Webhooks[slices.IndexFunc(list.Webhooks, func(w scan.Webhook) bool { return w.ID == h.id })]
		return condition(w)
	})
	return w
}

func (h hook) caughtUp() scan.Webhook {
	h.f.tb.Helper()
	return h.await("it has caught up", func(w scan.Webhook) bool { return w.LagEvents == 0 })
}

func (h hook) resume() {
	h.f.tb.Helper()
	_, err := h.Resume(h.f.tb.Context(), h.id)
	Must(h.f.tb, err)
}

// expect checks the keys of the events that the receiver took, once the webhook has caught up.
func (h hook) expect(want ...string) scan.Webhook {
	h.f.tb.Helper()
	w := h.caughtUp()
	var got []string
	for _, r := range h.f.seen(h.path) {
		if r.status == http.StatusNoContent {
			got = append(got, r.key)
		}
	}
	if !slices.Equal(got, want) {
		h.f.tb.Fatalf("%s took %.300s, want %.300s", h.path, fmt.Sprint(got), fmt.Sprint(want))
	}
	return w
}

// publish commits an event on a finding for each key, and one of another type for an empty key.
func (f *fixture) publish(t scan.Tenant, keys ...string) {
	f.tb.Helper()
	Must(f.tb, tenants.Ensure(f.tb.Context(), f.Pool, t))
	feed := topology.Feed(t)
	Must(f.tb, f.Transact(f.tb.Context(), func(_ context.Context, _ pgx.Tx, out *outbox.Batch) error {
		for i, key := range keys {
			if kind := []string{scan.TypeFindingOpened, scan.TypeFindingChanged, scan.TypeFindingResolved}[i%3]; key != "" {
				out.Append(feed, topology.FeedEvent(feed, kind, scan.FindingEvent{Tenant: t, Key: key}))
			} else {
				out.Append(feed, topology.FeedEvent(feed, scan.TypeDeleted, scan.Deleted{Tenant: t}))
			}
		}
		return nil
	}))
	scans.Ring(f.Worker)
}

// prune deletes all of a feed that no checkpoint holds, and returns how many events that was.
func (f *fixture) prune(t scan.Tenant) (events uint64) {
	f.tb.Helper()
	f.inTx(func(ctx context.Context, tx pgx.Tx) error {
		head, err := outbox.Head(ctx, tx, t.Stream())
		Must(f.tb, err)
		floor, err := pipeline.Applied(ctx, tx, t.Stream(), head)
		Must(f.tb, err)
		events, err = outbox.Prune(ctx, tx, t.Stream(), floor, 0)
		return err
	})
	return events
}

func (f *fixture) inTx(do func(context.Context, pgx.Tx) error) {
	f.tb.Helper()
	Must(f.tb, pgx.BeginFunc(f.tb.Context(), f.Pool, func(tx pgx.Tx) error { return do(f.tb.Context(), tx) }))
}

func numbered(from, n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprint(from+i))
	}
	return keys
}
