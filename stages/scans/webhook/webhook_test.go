package webhook

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/sourcegraph/conc"

	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/webhooks"
	"github.com/vulnstream/vulnstream/schema/scan"
)

func TestATenantsLaterFindingsArriveInOrderWithFewCommits(t *testing.T) {
	f := newFixture(t)
	Exec(t, f.Pool, `
		CREATE SEQUENCE saves;
		CREATE FUNCTION count_save() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('saves'); RETURN NULL; END $$;
		CREATE TRIGGER counted AFTER UPDATE ON checkpoints FOR EACH ROW EXECUTE FUNCTION count_save()`)
	Go(t, f.Run)
	f.publish("red", "earlier")
	red, blue := f.add("red", "/red"), f.add("blue", "/blue")
	keys := numbered(0, 3000) // more than a page
	f.publish("red", slices.Concat([]string{""}, keys, []string{""})...)
	f.publish("blue", "blue's")
	blue.expect("blue's")
	if w := red.expect(keys...); w.State != scan.WebhookActive || w.Delivered.IsZero() || w.Gaps > 0 {
		t.Errorf("got %+v", w)
	}
	if saves := Value[int](t, f.Pool, `SELECT last_value FROM saves`); saves > len(keys)/10 {
		t.Errorf("it took %d commits", saves)
	}
}

func TestWhateverFailsEveryEventArrivesInOrderUnderOneID(t *testing.T) {
	f, random := newFixture(t), rand.New(rand.NewPCG(8, 8))
	f.TTL = time.Second
	var tries atomic.Uint64
	f.answerWith(func(*http.Request, request) int {
		return []int{204, 204, 204, 204, 204, 204, 500, 404}[rand.New(rand.NewPCG(tries.Add(1), 8)).IntN(8)]
	})
	hooks := []hook{f.add("red", "/a"), f.add("red", "/b")}
	var keys []string
	for stop := Go(t, f.Run); len(keys) < 150; {
		more := numbered(len(keys), 1+random.IntN(12))
		keys = append(keys, more...)
		f.publish("red", append(more, "")...)
		before := tries.Load()
		Eventually(t, "a try is made", func() bool { return tries.Load() > before || len(f.seen("/a")) >= len(keys) })
		switch random.IntN(4) {
		case 0:
			stop()
			stop = Go(t, f.Run)
		case 1:
			f.inTx(func(ctx context.Context, tx pgx.Tx) error { return lease.Revoke(ctx, tx, Job) })
		case 2:
			f.inTx(func(ctx context.Context, tx pgx.Tx) error { return outbox.NewEpoch(ctx, tx, hooks[0].Tenant.Stream()) })
		case 3:
			f.prune("red")
		}
	}
	keyOf := map[string]string{}
	for _, h := range hooks {
		w, taken := h.caughtUp(), 0
		for _, r := range f.seen(h.path) {
			if at := slices.Index(keys, r.key); at > taken {
				t.Fatalf("%s was sent %s before it took %d", h.path, r.key, taken)
			} else if at == taken && r.status == http.StatusNoContent {
				taken++
			}
			keyOf[r.id] = r.key
		}
		if taken != len(keys) || w.Gaps > 0 {
			t.Errorf("%s took %d of %d events: %+v", h.path, taken, len(keys), w)
		}
	}
	if len(keyOf) != len(hooks)*len(keys) {
		t.Errorf("%d ids were used for %d events and %d webhooks", len(keyOf), len(keys), len(hooks))
	}
}

func TestAPauseOutlastsARestart(t *testing.T) {
	f := newFixture(t)
	f.Retries.FirstPause, f.Retries.LongestPause = time.Hour, time.Hour
	f.answerWith(func(_ *http.Request, r request) int {
		if r.path == "/failing" && r.key == "2" {
			return http.StatusServiceUnavailable
		}
		return http.StatusNoContent
	})
	failing, sound, stop := f.add("red", "/failing"), f.add("red", "/sound"), Go(t, f.Run)
	f.publish("red", "1", "2", "3")
	w := failing.await("it fails", func(w scan.Webhook) bool { return w.State == scan.WebhookRetrying })
	if w.LagEvents != 2 || w.LagSeconds <= 0 || w.Failures != 1 || time.Until(w.NextTry) < 40*time.Minute || w.LastError != "it answered 503 Service Unavailable" {
		t.Errorf("got %+v", w)
	}
	sound.caughtUp()
	stop()
	Go(t, f.Run)
	f.publish("red", "4")
	if sound.expect("1", "2", "3", "4"); len(f.seen("/failing")) != 2 {
		t.Errorf("it was tried before its time: %v", f.seen("/failing"))
	}
	f.answerWith(nil)
	failing.resume()
	failing.expect("1", "2", "3", "4")
}

func TestPausesDoubleUpToTheLongest(t *testing.T) {
	for failures, want := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 10: 512 * time.Second, 11: 10 * time.Minute, 5000: 10 * time.Minute} {
		if got := defaultRetries.pause(failures); got > want || got < want*4/5 {
			t.Errorf("after %d failures: %s, want about %s", failures, got, want)
		}
	}
}

func TestSilentTargetsDelayNoOtherAndEndWithTheirWebhooks(t *testing.T) {
	f := newFixture(t)
	var waiting atomic.Int32
	f.answerWith(func(r *http.Request, _ request) int {
		if r.URL.Path != "/sound" {
			waiting.Add(1)
			defer waiting.Add(-1)
			<-r.Context().Done()
		}
		return http.StatusNoContent
	})
	var silent []hook
	for i := range 2 * connections {
		silent = append(silent, f.add("red", fmt.Sprint("/silent", i)))
	}
	sound := f.add("red", "/sound")
	Go(t, f.Run)
	f.publish("red", "1")
	Eventually(t, "all wait", func() bool { return int(waiting.Load()) == len(silent) })
	f.publish("red", "2")
	sound.expect("1", "2")
	for _, h := range silent {
		Must(t, h.Delete(t.Context(), h.id))
	}
	Eventually(t, "none waits", func() bool { return waiting.Load() == 0 })
	if n := Value[int](t, f.Pool, `SELECT count(*) FROM checkpoints`); n != 1 {
		t.Errorf("%d cursors are left", n)
	}
}

func TestADeadTargetStopsHoldingTheFeedAndItsGapIsShown(t *testing.T) {
	f := newFixture(t)
	f.answerWith(always(http.StatusBadGateway))
	h := f.add("red", "/red")
	Go(t, f.Run)
	die := func() {
		h.await("it fails again and again", func(w scan.Webhook) bool { return w.Failures > 2 })
		if n := f.prune("red"); n > 1 {
			t.Fatalf("%d events were pruned while it was still tried", n)
		}
		Exec(t, f.Pool, `UPDATE webhooks SET failing_since = failing_since - '1 hour'::interval`)
		if w := h.await("it is disabled", func(w scan.Webhook) bool { return w.State == scan.WebhookDisabled }); w.LastError == "" || !w.NextTry.IsZero() {
			t.Errorf("got %+v", w)
		}
		f.answerWith(nil)
	}
	f.publish("red", "1")
	die()
	h.resume()
	if w := h.expect("1"); w.Gaps > 0 || w.State != scan.WebhookActive || w.LastError != "" {
		t.Errorf("with nothing pruned: %+v", w)
	}

	f.answerWith(always(http.StatusBadGateway))
	f.publish("red", "2", "3")
	f.publish("red", "4")
	die()
	if n := f.prune("red"); n != 2 {
		t.Fatalf("%d events were pruned", n)
	}
	h.resume()
	if w := h.expect("1", "4"); w.Gaps != 1 || w.LastGap.IsZero() {
		t.Errorf("after pruning: %+v", w)
	}
}

func TestANewEpochRepeatsNothingUnlessTheFeedHasAnotherPast(t *testing.T) {
	f := newFixture(t)
	h, stop := f.add("red", "/red"), Go(t, f.Run)
	f.publish("red", "1", "2")
	h.caughtUp()
	stop()
	f.publish("red", "3")
	f.inTx(func(ctx context.Context, tx pgx.Tx) error { return outbox.NewEpoch(ctx, tx, h.Tenant.Stream()) })
	stop = Go(t, f.Run)
	if w := h.expect("1", "2", "3"); w.Gaps > 0 {
		t.Errorf("got %+v", w)
	}
	stop()
	f.inTx(outbox.Clear)
	f.publish("red", "a", "b", "c", "d")
	Go(t, f.Run)
	if w := h.expect("1", "2", "3", "a", "b", "c", "d"); w.Gaps != 1 || f.seen("/red")[0].id == f.seen("/red")[3].id {
		t.Errorf("got %+v after %v", w, f.seen("/red"))
	}
}

func TestAWorkerThatLostItsLeaseMovesNoCursor(t *testing.T) {
	f := newFixture(t)
	h := f.add("red", "/red")
	f.publish("red", "1")
	var once sync.Once
	f.answerWith(func(*http.Request, request) int {
		once.Do(func() { f.inTx(func(ctx context.Context, tx pgx.Tx) error { return lease.Revoke(ctx, tx, Job) }) })
		return http.StatusNoContent
	})
	Go(t, f.Run)
	h.expect("1", "1")
}

func TestTheListIsCheckedAtEachTry(t *testing.T) {
	f := newFixture(t)
	h, narrower := f.add("red", "/red"), f.Stage
	narrower.Allowed = allow(t, f.url+"/blue")
	f.publish("red", "1")
	stop := Go(t, narrower.Run)
	if w := h.await("it fails", func(w scan.Webhook) bool { return w.Failures > 0 }); w.LastError != ErrNotAllowed.Error() || len(f.seen("/red")) > 0 {
		t.Errorf("got %+v after %v", w, f.seen("/red"))
	}
	if _, err := h.Add(t.Context(), f.url+"/red/more"); !errors.Is(err, ErrNotAllowed) {
		t.Errorf("adding another: %v", err)
	}
	stop()
	Go(t, f.Run)
	h.expect("1")
}

func TestATenantHasFewWebhooksAndNoneOfAnothers(t *testing.T) {
	f := newFixture(t)
	red, blue := f.add("red", "/hook"), f.desk("blue")
	if _, err := red.Add(t.Context(), f.url+"/hook"); !errors.Is(err, webhooks.ErrExists) {
		t.Errorf("the same URL again: %v", err)
	}
	var all conc.WaitGroup
	for i := range scan.MaxWebhooks + 4 {
		all.Go(func() {
			if _, err := red.Add(t.Context(), fmt.Sprint(f.url, "/", i)); err != nil && !errors.Is(err, webhooks.ErrTooMany) {
				t.Error(err)
			}
		})
	}
	all.Wait()
	f.add("blue", "/hook")
	_, resuming := blue.Resume(t.Context(), red.id)
	for _, err := range []error{resuming, blue.Delete(t.Context(), red.id), blue.Delete(t.Context(), "\x00\xff")} {
		if !errors.Is(err, webhooks.ErrUnknown) {
			t.Errorf("got %v", err)
		}
	}
	for tenant, want := range map[scan.Tenant]int{"red": scan.MaxWebhooks, "blue": 1, "green": 0} {
		if list, err := f.desk(tenant).List(t.Context()); err != nil || len(list.Webhooks) != want {
			t.Errorf("%s has %d, want %d: %v", tenant, len(list.Webhooks), want, err)
		}
	}
}

// BenchmarkDelivery times a run of events, from before its commit until the receiver has the last.
func BenchmarkDelivery(b *testing.B) {
	for _, events := range []int{1, 10_000} {
		b.Run(fmt.Sprint(events), func(b *testing.B) {
			f, keys, done := newFixture(b), numbered(0, events), make(chan struct{}, 1)
			f.answerWith(func(_ *http.Request, r request) int {
				if r.key == keys[events-1] {
					done <- struct{}{}
				}
				return http.StatusNoContent
			})
			f.add("red", "/red")
			Go(b, f.Run)
			f.publish("red", keys[events-1])
			<-done
			for b.Loop() {
				f.publish("red", keys...)
				<-done
			}
			b.ReportMetric(float64(b.N*events)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
