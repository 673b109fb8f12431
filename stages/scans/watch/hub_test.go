package watch_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/formats/osv"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/match/matchtest"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// hub is the real matcher behind the routes that the stage uses. It lets a
// test put a change at an exact moment, which no running hub would.
type hub struct {
	hubclient.Client
	t  *testing.T
	mu sync.Mutex
	// records are OSV documents by id.
	records map[string]string
	epoch   string
	events  []streams.Envelope
	grown   chan struct{}
	busy    bool
	// asked has the purls of each match. afterMatch, if set, runs once between an answer's snapshot and its sending.
	asked      [][]string
	afterMatch func()
}

func newHub(t *testing.T) *hub {
	h := &hub{t: t, records: map[string]string{}, epoch: "first", grown: make(chan struct{})}
	h.store("GHSA-base", "unrelated", "1.0.0")
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+hubclient.Prefix+"/match", h.match)
	mux.HandleFunc("GET "+hubclient.Prefix+"/streams/{stream}/", h.page)
	mux.HandleFunc("GET "+hubclient.Prefix+"/streams/{stream}", h.page)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	h.URL = server.URL
	return h
}

func (h *hub) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

// store changes the hub's facts, and announces nothing.
func (h *hub) store(id, name, fixed string, aliases ...string) {
	h.locked(func() {
		h.records[id] = fmt.Sprintf(`{"id":%q,"aliases":%s,"affected":[{"package":{"ecosystem":"npm","name":%q},
			"ranges":[{"type":"SEMVER","events":[{"introduced":"0"},{"fixed":%q}]}]}]}`, id, canonical.Encode(aliases), name, fixed)
	})
}

// advise is store, with the event of the consensus.
func (h *hub) advise(id, name, fixed string, aliases ...string) {
	h.store(id, name, fixed, aliases...)
	h.locked(func() {
		e := topology.Partitions(1).Consensus(event.Consensus{
			Issue: fact.Issue{Vulnerability: id, Product: product.Key("pkg:npm/" + name)}, Records: []record.Ref{{Source: "osv", ID: id}},
		})
		e.Stream, e.Position, e.Time = topology.Consensus.Name, streams.Position{Epoch: h.epoch, Seq: uint64(len(h.events) + 1)}, time.Now()
		h.events = append(h.events, e.Envelope())
		h.wake()
	})
}

func (h *hub) wake() {
	close(h.grown)
	h.grown = make(chan struct{})
}

func (h *hub) newEpoch() {
	h.locked(func() {
		h.epoch, h.events = h.epoch+"+", nil
		h.wake()
	})
}

func (h *hub) match(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request, err := canonical.Decode[match.Request](body)
	if err != nil {
		return // the stage was stopped as it asked
	}
	var known matchtest.Memory
	var purls []string
	var busy bool
	var after func()
	for _, q := range request.Components {
		purls = append(purls, q.Purl)
	}
	h.locked(func() {
		for _, id := range slices.Sorted(maps.Keys(h.records)) {
			known.Add(h.t, "osv", osv.Format{}, id+".json", []byte(h.records[id]))
		}
		h.asked, busy, after, h.afterMatch = append(h.asked, purls), h.busy, h.afterMatch, nil
	})
	if slices.Contains(purls, "pkg:npm/too-much@1.0.0") {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = w.Write(canonical.Encode(hubclient.Problemf(http.StatusBadRequest, "", "too many statements")))
		return
	}
	answer, _ := match.Run(r.Context(), &known, request) // without results the stage asks again
	if busy {
		answer.Pending = 1
	}
	if after != nil {
		after()
	}
	_, _ = w.Write(canonical.Encode(answer))
}

func (h *hub) page(w http.ResponseWriter, r *http.Request) {
	after, _ := strconv.ParseUint(r.FormValue("after"), 10, 64)
	for {
		var page streams.Page
		var grown chan struct{}
		h.locked(func() {
			page.State, grown = streams.State{Bounds: streams.Bounds{Stream: r.PathValue("stream"), Epoch: h.epoch}, Settled: !h.busy && len(h.records) > 0}, h.grown
			if h.busy {
				page.Backlog = 3
			}
			if page.Stream == topology.Consensus.Name {
				page.Head, page.Events = uint64(len(h.events)), h.events[min(int(after), len(h.events)):]
			}
		})
		if err := page.Check(streams.Position{Epoch: r.FormValue("epoch"), Seq: after}); err != nil {
			w.WriteHeader(http.StatusConflict)
			_, _ = w.Write(canonical.Encode(hubclient.PositionProblem(err).(*hubclient.Problem))) //nolint:errorlint // it is not wrapped
			return
		}
		if page.Next = page.Head; page.Head > after || !strings.HasSuffix(r.URL.Path, "/events") {
			_, _ = w.Write(canonical.Encode(page))
			return
		}
		select {
		case <-grown:
		case <-r.Context().Done():
			return
		}
	}
}

// takeAsked returns the purls of the matches since the last call.
func (h *hub) takeAsked() (asked [][]string) {
	h.locked(func() { asked, h.asked = h.asked, nil })
	return asked
}
