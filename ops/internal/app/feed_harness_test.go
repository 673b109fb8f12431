package app_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/ops/internal/app"
	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/tokens"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/subscriber"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// feedHub has two advisories on version 1.0.0 of each of the packages p0 to p2.
type feedHub struct {
	*app.Hub
	client hubclient.Client
}

func newFeedHub(t *testing.T) feedHub {
	c := servers(t)
	c.ScansPostgresURL = DatabaseURL(t)
	hub := open(t, c)
	ingest(t, hub, app.Load{}, advisory(1, "", 0, 1, 2), advisory(2, "", 0, 1, 2))
	Must(t, hub.OpenScans(t.Context()))
	client, err := hub.Client(t.Context())
	Must(t, err)
	return feedHub{hub, client}
}

// runScans runs the scans role as another process would.
func (h feedHub) runScans(t *testing.T, keep *app.Retention) (stop func()) {
	other := open(t, h.Config)
	return Go(t, func(ctx context.Context) error {
		return other.Serve(ctx, app.Service{Roles: []string{scans.Name}, Retention: keep})
	})
}

// team is a tenant with a token. All tenants' tokens have one name.
type team struct {
	hubclient.Client
	t    *testing.T
	hub  feedHub
	id   scan.Tenant
	feed streams.Stream
}

func (h feedHub) team(t *testing.T, id scan.Tenant, scopes ...tokens.Scope) team {
	if scopes == nil {
		scopes = []tokens.Scope{tokens.Scan, tokens.ScanFeed, tokens.Read}
	}
	token, err := h.CreateToken(t.Context(), id, "ci", scopes, 0)
	Must(t, err)
	h.client.Token = token.Secret
	return team{h.client, t, h, id, topology.Feed(id)}
}

func (m team) submit(project string, packages ...int) {
	m.t.Helper()
	components := []string{`{"type":"library","name":"sound","purl":"pkg:npm/sound@1.0.0"}`}
	for _, p := range packages {
		components = append(components, fmt.Sprintf(`{"type":"library","name":"p%d","purl":"pkg:npm/p%[1]d@1.0.0"}`, p))
	}
	bom := `{"bomFormat":"CycloneDX","specVersion":"1.5","components":[` + strings.Join(components, ",") + `]}`
	_, err := m.Send(m.t.Context(), http.MethodPost, "/scans/projects/"+project, []byte(bom))
	Must(m.t, err)
}

func (m team) delete(project string) {
	m.t.Helper()
	if _, err := m.Send(m.t.Context(), http.MethodDelete, "/scans/projects/"+project, nil); statusOf(err) != http.StatusNotFound {
		Must(m.t, err)
	}
}

// forge appends events that the desk would not write.
func (m team) forge(events ...streams.Event) {
	r := pipeline.Runner{Worker: lease.Worker{Pool: m.hub.Scans}}
	Must(m.t, r.Transact(m.t.Context(), func(_ context.Context, _ pgx.Tx, out *outbox.Batch) error {
		out.Append(m.feed, events...)
		return nil
	}))
}

func (m team) state() streams.State {
	m.t.Helper()
	state, err := m.Stream(m.t.Context(), m.feed.Name)
	Must(m.t, err)
	return state
}

func (m team) head() streams.Position {
	state := m.state()
	return streams.Position{Epoch: state.Epoch, Seq: state.Head}
}

func (m team) settle() streams.Position {
	m.t.Helper()
	Eventually(m.t, "the feed is settled", func() bool { return m.state().Settled })
	return m.head()
}

func (m team) snapshot(query string) streams.Snapshot {
	m.t.Helper()
	page, err := hubclient.Get[streams.Snapshot](m.t.Context(), m.Client, "/scans/feed/snapshot?"+query)
	Must(m.t, err)
	return page
}

// stored is what a copy must come to, from the operations that do not use the feed.
func (m team) stored() map[string]string {
	list, err := hubclient.Get[scan.ListPage](m.t.Context(), m.Client, "/scans")
	Must(m.t, err)
	rows := map[string]string{}
	for _, target := range list.Targets {
		answer, err := hubclient.Get[scan.Findings](m.t.Context(), m.Client, "/scans/projects/"+target.Project+"/findings")
		Must(m.t, err)
		rows[target.Project] = target.Image
		for _, f := range answer.Findings {
			rows[f.Key] = target.Project + f.Purl + f.Vulnerability
		}
	}
	return rows
}

func statusOf(err error) int {
	if p, ok := errors.AsType[*hubclient.Problem](err); ok {
		return p.Status
	}
	return 0
}

// feedCopy is a subscriber.Handler.
type feedCopy struct {
	mu sync.Mutex
	copied
	// before, if set, can refuse a batch.
	before func(subscriber.Batch) error
}

type copied struct {
	rows                       map[string]string
	generations                map[string]string
	at                         subscriber.Checkpoint
	resets, skipped, unchanged int
}

func (c *feedCopy) Reset(_ context.Context, to subscriber.Checkpoint) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.copied = copied{rows: map[string]string{}, generations: map[string]string{}, at: to, resets: c.resets + 1}
	return nil
}

func (c *feedCopy) Generation(_ context.Context, target string) (string, error) {
	return c.generations[target], nil
}

func (c *feedCopy) Apply(_ context.Context, b subscriber.Batch) error {
	if c.before != nil {
		if err := c.before(b); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range b.Events {
		switch {
		case e.Completed != nil:
			c.rows[e.Completed.Name()], c.generations[e.Completed.Name()] = e.Completed.Image, e.Completed.Generation()
		case e.Deleted != nil:
			delete(c.rows, e.Deleted.Name())
			delete(c.generations, e.Deleted.Name())
		case e.Type == scan.TypeFindingResolved:
			delete(c.rows, e.Finding.Key)
		case e.Finding != nil:
			c.rows[e.Finding.Key] = e.Finding.Name() + e.Finding.Finding.Purl + e.Finding.Finding.Vulnerability
		}
	}
	c.at, c.skipped, c.unchanged = b.Checkpoint, c.skipped+b.Skipped, c.unchanged+b.Unchanged
	return nil
}

func (c *feedCopy) now() copied {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.copied
	now.rows = maps.Clone(now.rows)
	return now
}

func (m team) subscription(name string) subscriber.Subscription {
	return subscriber.Subscription{Hub: m.Client, Stream: subscriber.Scans(m.id), Name: name, Log: Logger(m.t)}
}

func (m team) follow(c *feedCopy) (stop func()) {
	return Go(m.t, func(ctx context.Context) error { return m.subscription("").Run(ctx, c.now().at, c) })
}

// agrees waits until the copy is at the settled head, and compares it with what is stored.
func (m team) agrees(c *feedCopy) copied {
	m.t.Helper()
	head := m.settle()
	Eventually(m.t, "the copy is at the head", func() bool { return c.now().at.Position == head })
	if got, want := c.now().rows, m.stored(); !maps.Equal(got, want) {
		m.t.Fatalf("the copy has\n%v, want\n%v", got, want)
	}
	return c.now()
}

// roundTrip lets a test step between a subscriber's requests.
type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// inSmallPages returns the team with a client that gets snapshots two events at a time, and calls between before each later page.
func (m team) inSmallPages(between func() error) team {
	direct := m.HTTP.Transport
	m.HTTP = &http.Client{Transport: roundTrip(func(r *http.Request) (*http.Response, error) {
		if r = r.Clone(r.Context()); strings.HasSuffix(r.URL.Path, "/snapshot") {
			r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "limit=1000", "limit=2", 1)
			if r.URL.Query().Get("cursor") != "" {
				if err := between(); err != nil {
					return nil, err
				}
			}
		}
		return direct.RoundTrip(r)
	})}
	return m
}
