package watch_test

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/tenants/migrations"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/stages/scans/watch"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/topology"
)

func TestMain(m *testing.M) { os.Exit(Run(m)) }

type scene struct {
	*hub
	pipeline.Runner
	t    *testing.T
	stop func()
	// ahead is how far the stage's clock is ahead.
	ahead atomic.Int64
	told  map[scan.Tenant]uint64
	// keys numbers the findings in the order in which they are first told of.
	keys map[string]int
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	s := &scene{hub: newHub(t), Runner: Runner(t, nil, migrations.Schema), t: t, told: map[scan.Tenant]uint64{}, keys: map[string]int{}}
	s.start()
	return s
}

func (s *scene) start() {
	s.stop = Go(s.t, watch.Stage{Runner: s.Runner, Hub: s.Client, Now: func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) }}.Run)
}

func (s *scene) desk(tenant scan.Tenant) scans.Desk {
	return scans.Desk{Runner: s.Runner, Hub: s.Client, Tenant: tenant}
}

// submit hands in a project's SBOM of packages, each as [TYPE/]NAME@VERSION and of npm by default. Its subject is an image of its own.
func (s *scene) submit(tenant scan.Tenant, project string, packages ...string) {
	s.t.Helper()
	for i, p := range packages {
		if !strings.Contains(p, "/") {
			p = "npm/" + p
		}
		packages[i] = fmt.Sprintf(`{"type":"library","name":"x","purl":"pkg:%s"}`, p)
	}
	receipt, err := s.desk(tenant).Submit(s.t.Context(), scan.Submission{Target: scan.Target{Project: project}, SBOM: fmt.Appendf(nil,
		`{"bomFormat":"CycloneDX","specVersion":"1.5","metadata":{"component":{"type":"container","name":"i","purl":"pkg:oci/%s"}},"components":[%s]}`,
		project, strings.Join(packages, ","))})
	if Must(s.t, err); receipt.State != scan.Succeeded {
		s.t.Fatal(receipt.Error)
	}
}

// settle waits until the stage has nothing left to do, but for rechecks while the hub is busy.
func (s *scene) settle() {
	s.t.Helper()
	all := make([]int, tenants.Partitions)
	for i := range all {
		all[i] = i
	}
	Eventually(s.t, "the stage is idle", func() bool {
		heads, err := scans.Heads(s.t.Context(), s.Client)
		Must(s.t, err)
		var idle bool
		Must(s.t, postgres.Snapshot(s.t.Context(), s.Pool, func(tx pgx.Tx) error {
			lag, err := scans.Lag(s.t.Context(), tx, heads, all)
			Must(s.t, err)
			a, err := watched.ReadAgenda(s.t.Context(), tx, all, time.Now().Add(time.Duration(s.ahead.Load())))
			idle = lag != nil && *lag == 0 && !a.Due && len(a.Unread)+len(a.Expired) == 0 && (!a.Unsure || !heads[0].Settled)
			return err
		}))
		return idle
	})
}

// expect settles, and compares the tenant's new events on findings with the wanted ones.
func (s *scene) expect(tenant scan.Tenant, want ...string) {
	s.t.Helper()
	s.settle()
	events, err := outbox.Read(s.t.Context(), s.Pool, tenant.Stream(), s.told[tenant])
	Must(s.t, err)
	var got []string
	for _, e := range events {
		s.told[tenant] = e.Position.Seq
		if kind, ok := strings.CutPrefix(e.Type, "finding."); ok {
			f, err := canonical.Decode[scan.FindingEvent](e.Data)
			if Must(s.t, err); s.keys[f.Key] == 0 {
				s.keys[f.Key] = len(s.keys) + 1
			}
			line := fmt.Sprintf("#%d %s %s %s %s", s.keys[f.Key], kind, f.Finding.Vulnerability, f.Outcome.Resolution, strings.Trim(fmt.Sprint(f.Changes), "[]"))
			got = append(got, strings.Join(append(strings.Fields(line), "by", string(f.Cause.Kind)), " "))
		}
	}
	if !reflect.DeepEqual(got, want) {
		s.t.Fatalf("%s was told %q, want %q", tenant, got, want)
	}
}

func TestAFindingKeepsItsKeyThroughItsLife(t *testing.T) {
	s := newScene(t)
	s.advise("GHSA-one", "a", "2.0.0")
	s.submit("red", "shop", "a@1.0.0", "b@1.0.0")
	s.expect("red", "#1 opened GHSA-one by submission")
	s.advise("GHSA-one", "a", "3.0.0", "CVE-2099-1000")
	s.expect("red", "#1 changed CVE-2099-1000 vulnerability fix by advisory")
	s.submit("red", "shop", "a@2.0.0", "b@1.0.0")
	s.expect("red", "#1 changed CVE-2099-1000 component by submission")
	s.newEpoch()
	s.expect("red")

	s.advise("GHSA-two", "a", "3.0.0")
	s.expect("red", "#2 opened GHSA-two by advisory")
	s.advise("GHSA-two", "a", "3.0.0", "CVE-2099-1000")
	s.expect("red", "#2 resolved GHSA-two merged by advisory")
	s.submit("red", "shop", "a@3.0.0", "b@1.0.0")
	s.expect("red", "#1 resolved CVE-2099-1000 component-removed by submission")

	s.advise("GHSA-three", "b", "2.0.0")
	s.expect("red", "#3 opened GHSA-three by advisory")
	s.advise("GHSA-three", "b", "1.0.0")
	s.expect("red", "#3 resolved GHSA-three not-affected by advisory")
	s.advise("GHSA-three", "b", "2.0.0")
	s.expect("red", "#3 opened GHSA-three by advisory")
	Must(t, s.desk("red").Delete(t.Context(), scan.Target{Project: "shop"}))
	s.expect("red", "#3 resolved GHSA-three scan-deleted by deletion")
	if left := Value[int](t, s.Pool, `SELECT (SELECT count(*) FROM components) + (SELECT count(*) FROM findings) + (SELECT count(*) FROM scans)`); left > 0 {
		t.Errorf("%d rows outlast the deletion", left)
	}
}

func TestOnlyTouchedComponentsAreAskedAboutAndEachOnce(t *testing.T) {
	s := newScene(t)
	for _, tenant := range []scan.Tenant{"red", "blue"} {
		s.submit(tenant, "shop", "a@1.0.0", "b@1.0.0")
		s.submit(tenant, "till", "a@1.0.0", "c@1.0.0")
	}
	s.settle()
	s.takeAsked()
	s.advise("GHSA-one", "a", "2.0.0")
	s.expect("red", "#1 opened GHSA-one by advisory", "#2 opened GHSA-one by advisory")
	s.expect("blue", "#3 opened GHSA-one by advisory", "#4 opened GHSA-one by advisory")
	if asked := s.takeAsked(); !reflect.DeepEqual(asked, [][]string{{"pkg:npm/a@1.0.0"}}) {
		t.Errorf("the hub was asked %q", asked)
	}
}

func TestAnAdvisoryThatLandsDuringASubmissionIsNotMissed(t *testing.T) {
	s := newScene(t)
	s.submit("red", "till", "c@1.0.0")
	s.settle()
	s.locked(func() { s.afterMatch = func() { s.advise("GHSA-one", "a", "2.0.0") } })
	s.submit("red", "shop", "a@1.0.0")
	Eventually(t, "the advisory has landed", func() (landed bool) { s.locked(func() { landed = len(s.events) > 0 }); return landed })
	s.expect("red", "#1 opened GHSA-one by advisory")
}

// Consensus announces nothing of a change that is undone before it is reached, but a match may have seen it.
func TestAChangeThatIsUndoneInFlightIsUndoneHereToo(t *testing.T) {
	s := newScene(t)
	s.advise("GHSA-one", "a", "2.0.0")
	s.submit("red", "shop", "a@1.0.0")
	s.expect("red", "#1 opened GHSA-one by submission")

	s.locked(func() { s.busy = true })
	s.store("GHSA-one", "a", "1.0.0")
	s.advise("GHSA-other", "a", "0.1.0")
	s.submit("blue", "till", "a@1.0.0")
	s.expect("red", "#1 resolved GHSA-one not-affected by advisory")
	s.expect("blue")
	s.store("GHSA-one", "a", "2.0.0")
	s.locked(func() { s.busy = false })
	s.expect("red", "#1 opened GHSA-one by recheck")
	s.expect("blue", "#2 opened GHSA-one by recheck")
}

func TestAnEmptiedHubResolvesNothing(t *testing.T) {
	s := newScene(t)
	s.advise("GHSA-one", "a", "2.0.0")
	s.submit("red", "shop", "a@1.0.0")
	s.expect("red", "#1 opened GHSA-one by submission")
	s.locked(func() { clear(s.records) })
	s.newEpoch()
	s.expect("red")
	s.advise("GHSA-one", "a", "2.0.0")
	s.expect("red")
}

func TestAnExceptionIsOneTenantsAndEnds(t *testing.T) {
	s := newScene(t)
	s.advise("GHSA-one", "a", "2.0.0", "CVE-2099-1000")
	s.submit("red", "shop", "a@1.0.0")
	s.submit("blue", "shop", "a@1.0.0")
	s.expect("red", "#1 opened CVE-2099-1000 by submission")
	s.expect("blue", "#2 opened CVE-2099-1000 by submission")
	_, err := s.desk("red").SetPolicy(t.Context(), scan.Policy{Exceptions: []scan.Exception{
		{ID: "ghsa-one", Until: time.Now().UTC().AddDate(0, 0, 1).Format(time.DateOnly), Reason: "not reachable"},
	}})
	Must(t, err)
	s.expect("red", "#1 resolved CVE-2099-1000 excepted by policy")
	s.ahead.Store(int64(48 * time.Hour))
	s.expect("red", "#1 opened CVE-2099-1000 by exception-expired")
	s.expect("blue")
}

func TestWhatIsNotCoveredIsNotListedAsClean(t *testing.T) {
	s := newScene(t)
	s.submit("red", "shop", "a@1.0.0", "pypi/b@1.0")
	s.settle()
	list, err := s.desk("red").List(t.Context(), "", 10)
	if Must(t, err); len(*list.Targets[0].Open) != 0 || list.Targets[0].Uncovered != 1 {
		t.Errorf("got %+v", list.Targets)
	}
	page, err := s.desk("red").Affected(t.Context(), "CVE-2099-1", "", 10)
	if Must(t, err); len(page.Warnings) != 2 || !strings.Contains(page.Warnings[0], "does not cover") || !strings.Contains(page.Warnings[1], "knows no") {
		t.Errorf("got %q", page.Warnings)
	}
}

func TestNothingIsCleanWhileTheHubIsBehindOrAnExceptionHasEnded(t *testing.T) {
	s := newScene(t)
	s.submit("red", "shop", "a@1.0.0")
	s.settle()
	s.stop()
	expect := func(want string) {
		t.Helper()
		f, err := s.desk("red").Findings(t.Context(), scan.Target{Project: "shop"})
		if Must(t, err); (f.Doubt() == "") != (want == "") || !strings.Contains(f.Doubt(), want) {
			t.Errorf("the doubt is %q, want %q", f.Doubt(), want)
		}
	}
	change := func(sql string) {
		_, err := s.Pool.Exec(t.Context(), sql)
		Must(t, err)
	}
	expect("")
	s.locked(func() { s.busy = true })
	expect("3 of the hub's events")
	s.locked(func() { s.busy = false })
	change(`UPDATE watched SET provisional = true`)
	expect("not known")
	change(`INSERT INTO readers (tenant, expiry_at) VALUES ('red', now()) ON CONFLICT (tenant) DO UPDATE SET expiry_at = now()`)
	expect("pending")
}

func TestListsSayThatAProjectsLatestSBOMFailed(t *testing.T) {
	s := newScene(t)
	warned := func(want bool) {
		t.Helper()
		list, err := s.desk("red").List(t.Context(), "", 10)
		Must(t, err)
		page, err := s.desk("red").Affected(t.Context(), "GHSA-base", "", 10)
		Must(t, err)
		for _, warnings := range [][]string{list.Warnings, page.Warnings} {
			if strings.Contains(strings.Join(warnings, " "), "such as shop") != want {
				t.Errorf("got %q", warnings)
			}
		}
	}
	s.submit("red", "shop", "a@1.0.0")
	_, err := s.desk("red").Submit(t.Context(), scan.Submission{Target: scan.Target{Project: "shop"}, SBOM: []byte("{}")})
	Must(t, err)
	warned(true)
	s.submit("red", "shop", "a@1.0.0")
	warned(false)
}

func TestResultsCountOnceForEachComponentOfTheirPackage(t *testing.T) {
	s := newScene(t)
	var components []string
	submission := scan.Submission{Target: scan.Target{Project: "shop"}}
	for i := range 1000 {
		components = append(components, fmt.Sprintf(`{"type":"library","name":"a","purl":"pkg:npm/a@1.0.0?n=%d"}`, i))
		submission.Reachability = append(submission.Reachability, scan.Reachability{Purl: "pkg:npm/a@1.0.0", Vulnerability: fmt.Sprint("CVE-2099-1", i), State: "reachable"})
	}
	submission.SBOM = fmt.Appendf(nil, `{"bomFormat":"CycloneDX","specVersion":"1.5","components":[%s]}`, strings.Join(components, ","))
	if receipt, err := s.desk("red").Submit(t.Context(), submission); err != nil || !strings.Contains(receipt.Error, "at most 15 MiB") {
		t.Errorf("got %+v, %v", receipt, err)
	}
}

func TestAnImageThatTheHubRefusesHoldsUpNoOther(t *testing.T) {
	s := newScene(t)
	s.advise("GHSA-one", "a", "2.0.0")
	s.submit("red", "huge", "too-much@1.0.0")
	s.submit("red", "shop", "a@1.0.0")
	s.expect("red", "#1 opened GHSA-one by submission")
	if f, err := s.desk("red").Findings(t.Context(), scan.Target{Project: "huge"}); err != nil || !f.Pending || f.Problem != "too many statements" {
		t.Errorf("got %+v, %v", f, err)
	}
}

func TestBadEventsAreCountedAndAGapRebuildsOneTenant(t *testing.T) {
	s := newScene(t)
	s.advise("GHSA-one", "a", "2.0.0")
	s.submit("blue", "till", "b@1.0.0")
	s.settle()
	s.stop()
	s.submit("red", "shop", "a@1.0.0")
	detail, err := s.desk("red").Detail(t.Context(), scan.Target{Project: "shop"})
	Must(t, err)

	// The real event is passed over, and others take its place.
	feed := topology.Feed("red")
	foreign, altered := *detail.Evidence, *detail.Evidence
	foreign.Tenant, altered.Components.Purls = "blue", []string{"pkg:npm/b@1.0.0"}
	later := topology.FeedEvent(feed, scan.TypeCompleted, *detail.Evidence)
	later.Version++
	Exec(t, s.Pool, `INSERT INTO checkpoints SELECT $1, name, 0, epoch, head FROM streams WHERE name = $2`, watched.Stage, feed.Name)
	publish := func(events ...streams.Event) {
		Must(t, s.Transact(t.Context(), func(_ context.Context, _ pgx.Tx, out *outbox.Batch) error { out.Append(feed, events...); return nil }))
	}
	publish(topology.FeedEvent(feed, scan.TypeCompleted, foreign), topology.FeedEvent(feed, scan.TypeCompleted, altered), later)
	s.start()
	s.expect("red")
	if got := Value[string](t, s.Pool, `SELECT concat_ws(' ', tenant, refused, skipped, (SELECT count(*) FROM watched)) FROM readers`); got != "red 2 1 1" {
		t.Errorf("tenant, refused, skipped and watched are %q", got)
	}

	s.takeAsked()
	Exec(t, s.Pool, `WITH lost AS (DELETE FROM outbox WHERE stream = $1) UPDATE checkpoints SET seq = 0 WHERE stream = $1`, feed.Name)
	s.expect("red", "#1 opened GHSA-one by submission")
	publish(topology.FeedEvent(feed, scan.TypeCompleted, *detail.Evidence))
	s.expect("red")
	if asked := s.takeAsked(); !reflect.DeepEqual(asked, [][]string{{"pkg:npm/a@1.0.0"}}) {
		t.Errorf("the gap and an unchanged generation asked the hub %q", asked)
	}
}
