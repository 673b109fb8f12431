package connector_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/schema/formats/osv"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/stages/connector"
	"github.com/vulnstream/vulnstream/stages/connector/connectortest"
)

func TestMain(m *testing.M) { os.Exit(Run(m)) }

func open(t *testing.T) *connectortest.Hub {
	t.Parallel()
	return connectortest.New(t, "osv", osv.Format{})
}

type script func(context.Context, connector.Sink) error

func (s script) Sync(ctx context.Context, to connector.Sink) error { return s(ctx, to) }

func onePart(read func(connector.Part) error) script {
	return func(_ context.Context, to connector.Sink) error { return to.Part("all", read) }
}

func entry(id string, day int) connector.Entry {
	return connector.Entry{Name: id + ".json", Stamp: fmt.Sprint(day)}
}

// revision is the record with that id as upstream dated it on that day.
func revision(id string, day int) connector.Copy {
	return connector.Copy{Entry: entry(id, day), Record: formats.Record{
		ID: id, Document: fmt.Appendf(nil, "%s@%d", id, day), Modified: time.Date(2024, 1, day, 0, 0, 0, 0, time.UTC), Scopes: []string{"npm"},
	}}
}

// listing is a feed of the records, all dated day 1, that fetches only what the hub lacks.
func listing(fetched *[]string, ids ...string) script {
	return onePart(func(p connector.Part) error {
		var entries []connector.Entry
		for _, id := range ids {
			entries = append(entries, entry(id, 1))
		}
		lacking, err := p.Lacks(entries)
		*fetched = nil
		for _, e := range lacking {
			id := strings.TrimSuffix(e.Name, ".json")
			*fetched, err = append(*fetched, id), errors.Join(err, p.Put(revision(id, 1)))
		}
		p.Complete()
		p.Advance(strings.Join(ids, ""))
		return err
	})
}

func expect(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: %q, want %q", what, got, want)
	}
}

func cursorOf(hub *connectortest.Hub) (cursor []string) {
	hub.Sync(onePart(func(p connector.Part) error {
		cursor = []string{p.Cursor()}
		return nil
	}))
	return cursor
}

func TestAListingFetchesOnlyWhatIsLackingAndRemovesWhatIsAbsent(t *testing.T) {
	hub := open(t)
	var fetched []string
	hub.Sync(listing(&fetched, "A", "B", "C"))
	if got := hub.Sync(listing(&fetched, "A", "C", "D")); got != (documents.Counts{New: 1, Removed: 1}) {
		t.Errorf("the second listing: %+v", got)
	}
	expect(t, "fetched", fetched, "D")
	expect(t, "held", hub.IDs(), "A", "C", "D")
	hub.Sync(listing(&fetched, "A", "B", "C", "D"))
	expect(t, "fetched once it is listed again", fetched, "B")
}

func TestAPreparedCopyIsStoredAsAnyOther(t *testing.T) {
	hub := open(t)
	prepared := revision("A", 1)
	prepared.Prepare()
	hub.Sync(onePart(func(p connector.Part) error { return errors.Join(p.Put(prepared), p.Put(revision("B", 1))) }))
	held := hub.Held()
	expect(t, "held", []string{held["A"], held["B"]}, "A@1", "B@1")
	hub.Counts(onePart(func(p connector.Part) error { return p.Put(revision("A", 1)) }), documents.Counts{Unchanged: 1})
}

func TestARecordThatLeavesItsListingGoesThoughItNamesOtherScopes(t *testing.T) {
	hub := open(t)
	var fetched []string
	hub.Sync(listing(&fetched, "A"))
	shared := revision("S", 1)
	shared.Scopes, shared.Shared = []string{"npm", "Debian:12"}, true
	hub.Sync(onePart(func(p connector.Part) error { return p.Put(shared) }))
	hub.Sync(listing(&fetched, "A", "S"))
	expect(t, "held while it is listed", hub.IDs(), "A", "S")
	hub.Sync(listing(&fetched, "A"))
	expect(t, "held", hub.IDs(), "A")
}

func TestAScopeWhosePartHasNeverBeenReadIsInDoubt(t *testing.T) {
	hub := open(t)
	for _, failure := range []error{errors.New("404"), nil} {
		hub.Run(script(func(_ context.Context, to connector.Sink) error {
			return to.Part("Debian", func(connector.Part) error { return failure })
		}))
		doubts, err := documents.Doubts(t.Context(), hub.Stage.Pool)
		if Must(t, err); (len(doubts) == 1 && doubts[0].Ecosystem == "deb/debian") != (failure != nil) {
			t.Errorf("after a part that returned %v: %+v", failure, doubts)
		}
	}
}

func TestACursorAdvancesOnlyWithItsPart(t *testing.T) {
	hub := open(t)
	var fetched []string
	hub.Sync(listing(&fetched, "A", "B"))

	result := hub.Run(script(func(_ context.Context, to connector.Sink) error {
		failed := to.Part("all", func(p connector.Part) error {
			p.Complete()
			p.Advance("too far")
			return errors.Join(p.Put(revision("C", 1)), errors.New("the body was cut short"))
		})
		if !errors.Is(failed, connector.ErrPartFailed) {
			t.Errorf("the part returned %v", failed)
		}
		return to.Part("other", func(p connector.Part) error { return p.Put(revision("D", 1)) })
	}))
	expect(t, "failures", result.Failures, "all: the body was cut short")
	expect(t, "held after a failed part", hub.IDs(), "A", "B", "C", "D")

	ctx, kill := context.WithCancel(t.Context())
	if _, err := hub.Try(ctx, onePart(func(p connector.Part) error {
		p.Advance("too far")
		kill()
		return nil
	})); err == nil {
		t.Error("a killed pass ended well")
	}
	expect(t, "the cursor", cursorOf(hub), "AB")
	if got := Value[string](t, hub.Stage.Pool, `SELECT string_agg(state, ' ' ORDER BY id) FROM generations`); got != "completed failed abandoned completed" {
		t.Errorf("the generations are: %s", got)
	}

	hub.Pass.Reconcile = time.Hour
	expect(t, "the cursor before a reconciliation is due", cursorOf(hub), "AB")
	Exec(t, hub.Stage.Pool, `UPDATE cursors SET whole_at = whole_at - interval '2 hours'`)
	expect(t, "the cursor once it is due", cursorOf(hub), "")
}

func TestWithheldRemovalsKeepTheCursorUntilTheyAreAccepted(t *testing.T) {
	hub := open(t)
	var fetched []string
	hub.Sync(listing(&fetched, "A", "B"))
	if result := hub.Run(listing(&fetched)); result.State != documents.Failed {
		t.Errorf("an empty listing: %+v", result)
	}
	if result := hub.Run(listing(&fetched, "Z")); !result.Guarded || result.Records.Removed != 0 {
		t.Errorf("a listing with none of the records: %+v", result)
	}
	expect(t, "the cursor", cursorOf(hub), "AB")
	// That Z is now held must not make the loss look small.
	if result := hub.Run(listing(&fetched, "Z")); !result.Guarded {
		t.Errorf("the same listing again: %+v", result)
	}
	hub.Pass.AcceptRemovals = true
	hub.Sync(listing(&fetched, "Z"))
	expect(t, "held", hub.IDs(), "Z")
}

func TestOnlyTheLiveFeedCanTurnTimeBack(t *testing.T) {
	hub := open(t)
	put := func(copies ...connector.Copy) []string {
		hub.Sync(onePart(func(p connector.Part) (err error) {
			for _, c := range copies {
				err = errors.Join(err, p.Put(c))
			}
			return err
		}))
		return []string{hub.Held()["A"]}
	}
	put(revision("A", 5))
	expect(t, "after a stale archive", put(revision("A", 3)), "A@5")
	live := revision("A", 2)
	live.Current = true
	expect(t, "after the live feed's copy, beside the archive's", put(revision("A", 5), live), "A@2")
}

func TestDeletionsRemoveTheRecordsOfTheirEntries(t *testing.T) {
	hub := open(t)
	var fetched []string
	hub.Sync(listing(&fetched, "A", "B", "C"))
	hub.Sync(onePart(func(p connector.Part) error {
		for _, name := range []string{"A.json", "B.json", "never-seen.json"} {
			p.Remove(name)
		}
		return p.Put(revision("B", 2))
	}))
	expect(t, "held", hub.IDs(), "B", "C")
}

func TestAnUnreadableEntryKeepsItsRecordAndBlocksNoOtherRemoval(t *testing.T) {
	hub := open(t)
	var fetched []string
	hub.Sync(listing(&fetched, "A", "B", "C"))
	for range 2 {
		hub.Sync(onePart(func(p connector.Part) error {
			p.Complete()
			lacking, err := p.Lacks([]connector.Entry{entry("A", 2), entry("B", 1)})
			for _, e := range lacking {
				err = errors.Join(err, p.Put(connector.Copy{Entry: e, Record: formats.Record{Document: []byte("{"), Unreadable: errors.New("cut")}}))
			}
			return err
		}))
		expect(t, "held", hub.IDs(), "A", "B")
	}
}

func TestACompleteFeedSupersedesFilesInItsScopes(t *testing.T) {
	hub := open(t)
	hub.Pass.Origin = record.File
	hub.Sync(onePart(func(p connector.Part) error {
		copies := []connector.Copy{revision("A", 9), revision("B", 1), revision("P", 1)}
		copies[2].Scopes = []string{"PyPI"}
		var err error
		for _, c := range copies {
			c.Stamp = ""
			err = errors.Join(err, p.Put(c))
		}
		return err
	}))
	hub.Pass.Origin = record.Connector
	var fetched []string
	if got := hub.Sync(listing(&fetched, "A")); got.Removed != 1 {
		t.Errorf("the feed's pass: %+v", got)
	}
	expect(t, "held", hub.IDs(), "A", "P")
	expect(t, "in force", []string{hub.Held()["A"]}, "A@1")
}

func TestTheScheduleBacksOffAndSurvivesARestart(t *testing.T) {
	hub := open(t)
	var passes atomic.Int64
	feed := connector.Feed{Pass: hub.Pass, Every: time.Hour}
	feed.Connector = script(func(context.Context, connector.Sink) error {
		if passes.Add(1) <= 2 {
			return errors.New("upstream is down")
		}
		return nil
	})
	// runUntil has two workers keep the feed until so many passes are recorded, and returns the pause before the next.
	runUntil := func(n int) time.Duration {
		for range 2 {
			defer Go(t, func(ctx context.Context) error { return hub.Stage.Keep(ctx, feed) })()
		}
		Eventually(t, "the pass is recorded", func() bool {
			return Value[bool](t, hub.Stage.Pool, `SELECT count(*) >= $1 AND EXISTS (SELECT FROM schedules WHERE next_at > now() AND every = $2) FROM generations`, n, feed.Every)
		})
		return Value[time.Duration](t, hub.Stage.Pool, `SELECT next_at - ran_at FROM schedules`).Round(time.Second)
	}
	for i, want := range []time.Duration{time.Minute, 2 * time.Minute, time.Hour} {
		Exec(t, hub.Stage.Pool, `UPDATE schedules SET next_at = now()`)
		if got := runUntil(i + 1); got != want {
			t.Errorf("after pass %d the pause is %s, want %s", i+1, got, want)
		}
	}
	feed.Every = 10 * time.Minute
	if got := runUntil(3); got != feed.Every || passes.Load() != 3 {
		t.Errorf("after a restart with a shorter interval: a pause of %s, and %d passes", got, passes.Load())
	}
}
