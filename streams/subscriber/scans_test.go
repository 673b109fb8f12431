package subscriber

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"pgregory.net/rapid"

	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/topology"
)

func feedOf(t scan.Tenant) (all []streams.Envelope) {
	feed := Scans("red")
	old := scan.Finding{Product: "pkg:npm/a", Vulnerability: "GHSA-aaaa-bbbb-cccc"}
	renamed := scan.Finding{Product: "pkg:npm/a", Vulnerability: "CVE-2099-1"}
	for i, e := range []streams.Event{
		topology.FeedEvent(feed, scan.TypeCompleted, scan.Completed{Tenant: t, Components: scan.NewComponentPurls(1, []string{"pkg:npm/a@1"})}),
		topology.FeedEvent(feed, scan.TypeDeleted, scan.Deleted{Tenant: t}),
		topology.FeedEvent(feed, scan.TypePolicyChanged, scan.PolicyChanged{Tenant: t}),
		topology.FeedEvent(feed, scan.TypeFindingOpened, scan.FindingEvent{Tenant: t, Finding: old}),
		topology.FeedEvent(feed, scan.TypeFindingChanged, scan.FindingEvent{Tenant: t, Finding: renamed, Previous: &old}),
		topology.FeedEvent(feed, scan.TypeFindingResolved, scan.FindingEvent{Tenant: t, Finding: renamed}),
	} {
		e.Position.Seq = uint64(i)
		all = append(all, e.Envelope())
	}
	return all
}

func siftFeed(t *testing.T, f Filter, events ...streams.Envelope) (Batch, error) {
	t.Helper()
	s, err := f.compile(Scans(" Red "))
	if err != nil {
		t.Fatal(err)
	}
	return s.sift(events)
}

func TestFiltersPickAFeedsEvents(t *testing.T) {
	for want, filter := range map[string]Filter{
		"012345": {},
		"345":    {Subject: "*.*.*.*.finding.>"},
		"15":     {Types: []string{scan.TypeDeleted, scan.TypeFindingResolved}},
		"012":    {Products: []string{"pkg:npm/b"}},
		"01234":  {Vulnerabilities: []string{"GHSA-aaaa-bbbb-cccc"}},
	} {
		batch, err := siftFeed(t, filter, feedOf("red")...)
		var got strings.Builder
		for _, e := range batch.Events {
			fmt.Fprint(&got, e.Seq)
			if typed := [...]bool{e.Completed != nil, e.Deleted != nil, e.Policy != nil, e.Finding != nil}; !typed[min(e.Seq, 3)] {
				t.Errorf("a %s was not decoded", e.Type)
			}
		}
		if err != nil || got.String() != want || batch.Skipped != 0 {
			t.Errorf("%+v picked %s and skipped %d, want %s: %v", filter, &got, batch.Skipped, want, err)
		}
	}
}

func TestEachTypeIsReadInOneVersionAndForOneTenant(t *testing.T) {
	for _, e := range feedOf("blue") {
		if _, err := siftFeed(t, Filter{}, e); !errors.Is(err, scan.ErrForeignTenant) {
			t.Errorf("another tenant's %s: %v", e.Type, err)
		}
		older, newer, ofTheHub := e, e, e
		older.Version, newer.Version, ofTheHub.Type, ofTheHub.Version = e.Version-1, e.Version+1, event.FactUpserted, event.Version
		if batch, err := siftFeed(t, Filter{}, older, newer, ofTheHub); err != nil || batch.Skipped != 3 || len(batch.Events) > 0 {
			t.Errorf("other versions of %s give %+v, %v", e.Type, batch, err)
		}
	}
}

type generations map[string]string

func (g generations) Generation(_ context.Context, target string) (string, error) {
	return g[target], nil
}

// apply counts the scans that changed nothing.
func (g generations) apply(events []Event) (repeats int) {
	for _, e := range events {
		if e.Deleted != nil {
			delete(g, e.Deleted.Name())
		} else if c := e.Completed; g[c.Name()] == c.Generation() {
			repeats++
		} else {
			g[c.Name()] = c.Generation()
		}
	}
	return repeats
}

func TestOnlyScansThatChangeNothingAreDropped(t *testing.T) {
	anEvent := rapid.Custom(func(t *rapid.T) Event {
		target := scan.Target{Project: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "project")}
		if bom := rapid.SampledFrom([]string{"1", "2", ""}).Draw(t, "bom"); bom != "" {
			return Event{Completed: &scan.Completed{Target: target, CanonicalBOM: bom}}
		}
		return Event{Deleted: &scan.Deleted{Target: target}}
	})
	rapid.Check(t, func(rt *rapid.T) {
		plain, spared := generations{}, generations{}
		for _, events := range rapid.SliceOf(rapid.SliceOf(anEvent)).Draw(rt, "batches") {
			repeats, batch := plain.apply(events), Batch{Events: events}
			err := dropUnchanged(t.Context(), spared, &batch)
			if left := spared.apply(batch.Events); err != nil || left > 0 || batch.Unchanged != repeats || !maps.Equal(plain, spared) {
				rt.Fatalf("dropped %d of %d repeats, and the copy is %v, not %v: %v", batch.Unchanged, repeats, spared, plain, err)
			}
		}
	})
}

func TestMistakesOnAFeedAreRefusedBeforeAnythingIsRead(t *testing.T) {
	for words, s := range map[string]Subscription{
		"needs a stream":        {Stream: Scans(" ")},
		"not on NATS":           {Stream: Scans("red"), NATS: &nats.Conn{}},
		"in place of FromStart": {Stream: Scans("red"), FromStart: true},
		"not a type":            {Stream: Scans("red"), Filter: Filter{Types: []string{event.FactUpserted}}},
	} {
		s.Hub = hubclient.Client{URL: "http://127.0.0.1:0"}
		if err := s.Run(t.Context(), Checkpoint{}, nil); !strings.Contains(err.Error(), words) {
			t.Errorf("got %q, want %q", err, words)
		}
	}
}
