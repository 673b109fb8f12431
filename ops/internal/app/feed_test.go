package app_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/vulnstream/vulnstream/ops/internal/app"
	"github.com/vulnstream/vulnstream/pipeline/consumers"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/tokens"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/subscriber"
	"github.com/vulnstream/vulnstream/streams/topology"
)

func TestFeeds(t *testing.T) {
	t.Parallel()
	hub := newFeedHub(t)
	hub.runScans(t, nil)
	for name, test := range map[string]func(*testing.T, feedHub){
		"a token reaches only its own feed":               feedsAreApart,
		"consumers' limits and names are a tenant's own":  consumersAreApart,
		"a position that cannot be read on is a problem":  badPositionsAreProblems,
		"pages keep to their bytes":                       pagesKeepToTheirBytes,
		"a wait ends with its own tenant's event":         waitsEndWithAnEvent,
		"a snapshot and later events add up":              snapshotsConverge,
		"a new epoch reloads one tenant":                  epochsAreATenantsOwn,
		"what fails its checks never reaches the handler": badEventsAreRefused,
		"only a stored position is registered":            onlyStoredPositionsAreRegistered,
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, hub) })
	}
}

func feedsAreApart(t *testing.T, hub feedHub) {
	red, blue, ctx := hub.team(t, "red"), hub.team(t, "blue"), Context(t)
	red.submit("secret", 0)
	red.settle()
	if page, err := blue.Events(ctx, blue.feed.Name, streams.Position{}, "", 0); err != nil || page.Head+uint64(len(blue.snapshot("").Events)) > 0 {
		t.Errorf("a tenant with no scan gets %+v, %v", page, err)
	}
	public := "/streams/" + red.feed.Name
	for _, c := range []struct {
		client hubclient.Client
		path   string
		want   int
	}{
		{blue.Client, "/scans/feed/events?subject=" + red.feed.Wildcard(), http.StatusBadRequest},
		{blue.Client, "/scans/feed/snapshot?cursor=" + red.snapshot("limit=1").NextCursor, http.StatusConflict},
		{red.Client, public, http.StatusNotFound},
		{hub.client, public + "/events", http.StatusNotFound},
		{hub.client, "/scans/feed", http.StatusUnauthorized},
		{hub.team(t, "red", tokens.Scan).Client, "/scans/feed/events", http.StatusForbidden},
	} {
		if _, err := c.client.Send(ctx, http.MethodGet, c.path, nil); statusOf(err) != c.want {
			t.Errorf("%s: got %v, want %d", c.path, err, c.want)
		}
	}
	mistaken := red.subscription("")
	mistaken.Hub = blue.Client
	if err := mistaken.Run(ctx, subscriber.Checkpoint{}, nil); !errors.Is(err, scan.ErrForeignTenant) {
		t.Errorf("a subscription with another tenant's token: %v", err)
	}
}

func consumersAreApart(t *testing.T, hub feedHub) {
	full, other, ctx := hub.team(t, "full"), hub.team(t, "other"), Context(t)
	register := func(m team, name string) error {
		_, err := m.Register(ctx, m.feed.Name, name, m.head())
		return err
	}
	Must(t, register(full, "shared"))
	Exec(t, hub.Scans, `INSERT INTO consumers SELECT $1, 'c' || n, 'ci', '', 0 FROM generate_series(2, $2::integer) n`, full.feed.Name, consumers.Max)
	if err := register(full, "more"); !hubclient.Is(err, hubclient.TooManyConsumers) {
		t.Errorf("one more than the limit: %v", err)
	}
	if err := other.Release(ctx, other.feed.Name, "shared"); statusOf(err) != http.StatusNotFound {
		t.Errorf("releasing a name that only another tenant has: %v", err)
	}
	Must(t, register(other, "shared"))
	Must(t, other.Release(ctx, other.feed.Name, "shared"))
	full.submit("shop")
	if c, err := hubclient.Get[streams.Consumer](ctx, full.Client, "/scans/feed/consumers/shared"); err != nil || c.Stream != full.feed.Name || c.LagEvents != 1 {
		t.Errorf("got %+v, %v", c, err)
	}
}

func badPositionsAreProblems(t *testing.T, hub feedHub) {
	m, ctx := hub.team(t, "lost"), Context(t)
	m.submit("a")
	m.submit("b")
	cursor := m.snapshot("limit=1").NextCursor
	m.submit("c")
	m.submit("d")
	head := m.settle()
	Exec(t, hub.Scans, `DELETE FROM outbox WHERE stream = $1 AND last_seq < 4`, m.feed.Name)
	for code, at := range map[hubclient.Code]streams.Position{
		hubclient.EpochRequired: {Seq: 3}, hubclient.EpochChanged: {Epoch: "old", Seq: 3},
		hubclient.BeyondHead: {Epoch: head.Epoch, Seq: 5}, hubclient.BelowHorizon: {Epoch: head.Epoch, Seq: 2},
	} {
		_, reading := m.Events(ctx, m.feed.Name, at, "", time.Minute)
		_, registering := m.Register(ctx, m.feed.Name, "late", at)
		for _, err := range []error{reading, registering} {
			if !hubclient.Is(err, code) || strings.Contains(err.Error(), "corpus") || strings.Contains(err.Error(), "/snapshot") == (code == hubclient.EpochRequired) {
				t.Errorf("%s: got %v, want %s", at, err, code)
			}
		}
	}
	if _, err := m.Snapshot(ctx, m.id, cursor); !errors.Is(err, streams.ErrGap) {
		t.Errorf("a snapshot whose events are gone: %v", err)
	}
	if _, err := m.Snapshot(ctx, m.id, "nonsense"); statusOf(err) != http.StatusBadRequest {
		t.Errorf("a cursor that is none: %v", err)
	}
}

func pagesKeepToTheirBytes(t *testing.T, hub feedHub) {
	const projects, maxBytes = 18, 5000
	m := hub.team(t, scan.Tenant(strings.Repeat("t", scan.MaxTenantBytes)))
	m.submit("first", 0, 1, 2)
	for i := 1; i < projects; i++ {
		m.submit(fmt.Sprint(strings.Repeat("%22", 190), i))
	}
	head, want := m.settle(), projects+6
	if whole := m.snapshot(""); len(whole.Events) != want || whole.NextCursor != "" || whole.From != head {
		t.Fatalf("one page has %d events from %s, want %d", len(whole.Events), whole.From, want)
	}
	for _, bound := range []int{1, maxBytes} {
		seen := map[string]bool{}
		for cursor, more := "", true; more; more = cursor != "" {
			page := m.snapshot(fmt.Sprint("maxBytes=", bound, "&cursor=", cursor))
			if size := len(canonical.Encode(page)); len(page.Events) == 0 || len(page.Events) > 1 && size > bound {
				t.Fatalf("%d events in %d bytes, for a bound of %d", len(page.Events), size, bound)
			}
			for _, e := range page.Events {
				if seen[string(e.Data)] {
					t.Fatalf("%s came twice", e.Data)
				}
				seen[string(e.Data)] = true
			}
			cursor = page.NextCursor
		}
		if len(seen) != want {
			t.Errorf("pages of %d bytes have %d events, want %d", bound, len(seen), want)
		}
	}
	page, err := hubclient.Get[streams.Page](t.Context(), m.Client, fmt.Sprint("/scans/feed/events?maxBytes=", maxBytes))
	if size := len(canonical.Encode(page)); err != nil || size > maxBytes || len(page.Events) < 2 || page.Next != uint64(len(page.Events)) {
		t.Errorf("%d events in %d bytes, up to %d: %v", len(page.Events), size, page.Next, err)
	}
}

func waitsEndWithAnEvent(t *testing.T, hub feedHub) {
	var waits conc.WaitGroup
	defer waits.Wait()
	teams, answered := make([]team, 4), make(chan streams.Page, 4)
	for i := range teams {
		m := hub.team(t, scan.Tenant(fmt.Sprint("waiter", i)))
		teams[i] = m
		waits.Go(func() {
			page, err := m.Events(Context(t), m.feed.Name, streams.Position{}, "", time.Minute)
			if answered <- page; err != nil {
				t.Error(err)
			}
		})
	}
	for _, m := range teams {
		m.submit("shop")
		select {
		case page := <-answered:
			if page.Stream != m.feed.Name || len(page.Events) != 1 {
				t.Errorf("a scan of %s answered %+v", m.id, page)
			}
		case <-time.After(50 * time.Second):
			t.Error("only its time limit will end the wait")
		}
	}
}

// Scans come, change and go between the pages, and some requests fail.
func snapshotsConverge(t *testing.T, hub feedHub) {
	m, random := hub.team(t, "busy"), rand.New(rand.NewPCG(8, 8))
	change := func() {
		if project := fmt.Sprint("p", random.IntN(4)); random.IntN(4) == 0 {
			m.delete(project)
		} else {
			m.submit(project, random.IntN(3), random.IntN(4))
		}
	}
	for range 6 {
		change()
	}
	m.settle()
	for range 4 {
		pages, c := 0, &feedCopy{}
		stop := m.inSmallPages(func() error {
			if pages++; pages == 2 {
				return errors.New("the hub is away")
			} else if pages < 8 && random.IntN(2) == 0 {
				change()
				m.settle()
			}
			return nil
		}).follow(c)
		Eventually(t, "the copy is whole", func() bool { return c.now().at.Whole })
		if got := m.agrees(c); got.resets != 1 || pages < 3 {
			t.Errorf("%d resets for %d pages", got.resets, pages)
		}
		stop()
	}
}

func epochsAreATenantsOwn(t *testing.T, hub feedHub) {
	restored, bystander := hub.team(t, "restored"), hub.team(t, "bystander")
	copies := map[*feedCopy]team{{}: restored, {}: bystander}
	for c, m := range copies {
		m.submit("shop", 0)
		m.follow(c)
		m.agrees(c)
	}
	Exec(t, hub.Scans, `WITH gone AS (DELETE FROM outbox WHERE stream = $1) UPDATE streams SET epoch = DEFAULT, head = 0 WHERE name = $1`, restored.feed.Name)
	for c, m := range copies {
		m.submit("till", 1)
		if got, want := m.agrees(c), map[scan.Tenant]int{restored.id: 2, bystander.id: 1}[m.id]; got.resets != want || len(got.rows) != 6 {
			t.Errorf("%s was reset %d times, want %d, and has %v", m.id, got.resets, want, got.rows)
		}
	}
}

func badEventsAreRefused(t *testing.T, hub feedHub) {
	m, c := hub.team(t, "wary"), &feedCopy{}
	m.submit("shop")
	stop := m.follow(c)
	m.agrees(c)
	evidence, err := canonical.Decode[scan.Completed](m.snapshot("").Events[0].Data)
	Must(t, err)
	repeat := topology.FeedEvent(m.feed, scan.TypeCompleted, evidence)
	older := repeat
	older.Version--
	m.forge(repeat, older)
	if got := m.agrees(c); got.unchanged != 1 || got.skipped != 1 {
		t.Errorf("%d scans were unchanged and %d skipped, want one of each", got.unchanged, got.skipped)
	}
	stop()

	evidence.Components.Purls = []string{"pkg:npm/other@1.0.0"}
	for want, bad := range map[error]streams.Event{
		scan.ErrMismatch:      topology.FeedEvent(m.feed, scan.TypeCompleted, evidence),
		scan.ErrForeignTenant: topology.FeedEvent(m.feed, scan.TypeDeleted, scan.Deleted{Tenant: "red", Target: evidence.Target}),
	} {
		from := subscriber.Checkpoint{Position: m.head(), Whole: true}
		m.forge(repeat, bad)
		c.before = func(subscriber.Batch) error { return errors.New("the handler was called") }
		if err := m.subscription("").Run(Context(t), from, c); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func onlyStoredPositionsAreRegistered(t *testing.T, hub feedHub) {
	m, errFull := hub.team(t, "careful"), errors.New("the disk is full")
	m.submit("a")
	stored := m.settle()
	c := &feedCopy{before: func(b subscriber.Batch) error {
		if !b.FromCorpus {
			return errFull
		}
		m.submit("b")
		return nil
	}}
	if err := m.subscription("table").Run(Context(t), subscriber.Checkpoint{}, c); !errors.Is(err, errFull) {
		t.Fatal(err)
	}
	if got, err := hubclient.Get[streams.Consumer](t.Context(), m.Client, "/scans/feed/consumers/table"); err != nil || got.Position != stored {
		t.Errorf("registered %s, want %s: %v", got.Position, stored, err)
	}
}

// With the stage stopped, a scan can go and come back with no event on its findings.
func TestFeedsWhileTheStageIsAway(t *testing.T) {
	t.Parallel()
	hub, ctx := newFeedHub(t), Context(t)
	m, neighbour := hub.team(t, "kept"), hub.team(t, "neighbour")
	prunesTo := func(want uint64, keep time.Duration) app.Pruned {
		t.Helper()
		done, err := hub.Prune(ctx, app.Retention{KeepEvents: keep}, false)
		if got := m.state().Horizon; err != nil || got != want {
			t.Fatalf("the horizon is %d, want %d: %v", got, want, err)
		}
		return done
	}
	for _, project := range []string{"a", "b", "c", "d", "e"} {
		m.submit(project)
		neighbour.submit(project)
	}
	m.submit("shop", 0)
	if prunesTo(0, 0); m.state().Settled {
		t.Error("a feed whose scans were never evaluated is settled")
	}

	epoch := m.state().Epoch
	_, err := m.Register(ctx, m.feed.Name, "slow", streams.Position{Epoch: epoch, Seq: 1})
	Must(t, err)
	Exec(t, hub.Scans, `INSERT INTO checkpoints VALUES ('webhook/x', $1, 0, $2, 3)`, m.feed.Name, epoch)
	stop := hub.runScans(t, nil)
	evaluated := m.settle()
	neighbour.settle()
	stop()
	prunesTo(0, time.Hour)
	if prunesTo(1, 0); neighbour.state().Horizon != 4 {
		t.Errorf("another tenant's consumer holds a feed at %d", neighbour.state().Horizon)
	}
	Exec(t, hub.Scans, `UPDATE consumers SET renewed_at = now() - $1::interval`, consumers.Lifetime)
	if done := prunesTo(3, 0); len(done.Lapsed) != 1 || done.Lapsed[0].Name != "slow" {
		t.Errorf("lapsed: %+v", done.Lapsed)
	}
	Exec(t, hub.Scans, `DELETE FROM checkpoints WHERE stage = 'webhook/x'`)

	m.delete("shop")
	c := &feedCopy{}
	m.follow(c)
	Eventually(t, "the snapshot is loaded", func() bool { return c.now().at.Epoch != "" })
	if m.submit("shop", 0); c.now().at.Whole {
		t.Error("a copy is whole while the stage is behind")
	}
	hub.runScans(t, &app.Retention{})
	Eventually(t, "the role prunes up to the stage", func() bool { return m.state().Horizon >= evaluated.Seq })
	if got := m.agrees(c); len(got.rows) != 8 {
		t.Errorf("the copy has %v", got.rows)
	}
}
