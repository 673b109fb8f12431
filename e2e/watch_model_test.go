package e2e_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
)

var (
	watchSeed   = flag.Uint64("watch-seed", 1, "the seed of the watch's model tests")
	watchRounds = flag.Int("watch-rounds", 1, "how often those tests go through their steps")
	watchSteps  = flag.String("watch-steps", "", "a pattern for the steps that they take; \".\" is all")
)

func TestFindingsEqualAFreshMatch(t *testing.T) {
	t.Parallel()
	m := newWatchModel(t, *watchSeed)
	m.startWatcher = func() *hubtest.Process { return m.hub.Start("run", "scans", "--lease-ttl=2s") }
	m.run(1, ".")
}

func TestFindingsEqualAFreshMatchOverHTTPAlone(t *testing.T) {
	t.Parallel()
	m := newWatchModel(t, *watchSeed+1000)
	remote, token := *m.hub, m.hub.Token("read")
	remote.Env = slices.DeleteFunc(slices.Clone(remote.Env), func(v string) bool {
		return strings.HasPrefix(v, "VULNSTREAM_POSTGRES_URL=") || strings.HasPrefix(v, "VULNSTREAM_NATS_URL=")
	})
	m.startWatcher = func() *hubtest.Process {
		return remote.Start("run", "scans", "--lease-ttl=2s", "--server", m.api.URL, "--token", token)
	}
	m.run(2, "killed|unread|undone|policy changes$|fix appears|gains|KEV changes$")
}

// watchModel drives a hub and its tenants through a seeded sequence of steps.
type watchModel struct {
	*world
	t     *testing.T
	hub   *hubtest.Hub
	scans *pgxpool.Pool
	api   hubtest.API
	// consensus has a process of its own, so that it can be held back.
	consensus    *hubtest.Process
	startWatcher func() *hubtest.Process
	watchers     []*hubtest.Process
	teams        []*team
	// told counts the finding events by type, change and resolution.
	told map[string]int
}

func newWatchModel(t *testing.T, seed uint64) *watchModel {
	t.Helper()
	m := &watchModel{world: newWorld(seed), t: t, told: map[string]int{}}
	m.hub, m.scans = hubtest.WatchingApart(t)
	m.api = m.hub.Serve("run", "api", "normalize", "fact-write", "relay")
	m.consensus = m.hub.Start("run", "consensus", "--lease-ttl=2m")
	for _, id := range []scan.Tenant{"red", "green", "blue"} {
		m.teams = append(m.teams, newTeam(t, id, m.hub.AsTenant(m.api, string(id))))
	}
	return m
}

type modelStep struct {
	name string
	do   func()
}

// run takes the matching steps once a round, in a drawn order, and checks all tenants after each.
func (m *watchModel) run(watchers int, pattern string) {
	wanted := regexp.MustCompile(cmp.Or(*watchSteps, pattern))
	for range watchers {
		m.watchers = append(m.watchers, m.startWatcher())
	}
	for _, team := range m.teams {
		team.submit(m.image(), m.sbom()) // before the hub knows anything
		team.submit("projects/shop", m.sbom())
	}
	m.ingestOSV()
	m.teams[0].setPolicy(m.policy())
	m.check()
	for range *watchRounds {
		steps := slices.DeleteFunc(m.steps(), func(s modelStep) bool { return !wanted.MatchString(s.name) })
		m.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
		for _, step := range steps {
			m.t.Log(step.name)
			step.do()
			m.check()
		}
	}
	m.t.Log(m.told)
	for _, kind := range []string{scan.TypeFindingOpened, scan.TypeFindingChanged, scan.TypeFindingResolved} {
		if m.told[kind] == 0 && *watchSteps == "" {
			m.t.Errorf("the run had no %s, so it shows little", kind)
		}
	}
}

func (m *watchModel) steps() []modelStep {
	steps := []modelStep{
		{"an SBOM is submitted", m.submit},
		{"every project is replaced", func() {
			for _, team := range m.teams {
				team.submit("projects/shop", m.sbom())
			}
		}},
		{"a scan is deleted", m.delete},
		{"a scan is deleted and comes back at once", func() {
			team := m.team()
			target := m.targetOf(team)
			document := team.sboms[target]
			team.delete(target)
			team.submit(target, document)
		}},
		{"a policy changes", m.changePolicy},
		{"a policy changes twice", func() { m.changePolicy(); m.changePolicy() }},
		{"a change is undone before consensus sees it", m.flicker},
		{"an erratum is removed and comes back changed before consensus sees it", m.replaceErratum},
		{"two records merge", m.merge},
		{"a feed has a gap", m.gap},
		{"a feed starts a new epoch amid submissions", func() { m.submit(); m.newEpoch(); m.submit() }},
		{"a watcher is killed amid work", func() {
			m.moveRange()
			ingest := m.startIngest("osv")
			m.submit()
			m.changePolicy()
			m.kill()
			m.finish(ingest)
		}},
		{"the hub is rebuilt while a change is unread", func() {
			m.withoutWatchers(func() { m.moveRange(); m.ingestOSV(); m.hub.Do("rebuild") })
		}},
		m.silent("a scan fails, and another is repeated", func() {
			team := m.team()
			team.fail(m.targetOf(team))
			target := m.targetOf(team)
			team.submit(target, team.sboms[target])
		}),
		m.silent("the hub is rebuilt", func() { m.hub.Do("rebuild") }),
		m.silent("the hub replays", func() { m.hub.Do("replay") }),
		m.silent("a watcher is killed", m.kill),
		m.silent("a feed starts a new epoch", m.newEpoch),
	}
	for _, change := range upstreamChanges {
		steps = append(steps, modelStep{change.name, func() { m.apply(change) }})
	}
	return steps
}

// silent returns a step that must announce nothing. News on no component follows it, which only a working stage can get past.
func (m *watchModel) silent(name string, do func()) modelStep {
	return modelStep{name, func() {
		do()
		m.ingestOSV()
		if events := m.check(); len(events) > 0 {
			m.t.Fatalf("nothing changed, yet it was announced that %s", canonical.Encode(events))
		}
	}}
}

// apply makes a change upstream. Submissions race with some.
func (m *watchModel) apply(change upstreamChange) {
	change.make(m.world)
	ingest := m.startIngest(change.source)
	if !change.renames && m.IntN(3) == 0 {
		m.awaitPass(ingest)
		m.submit()
		m.submit()
	}
	if m.finish(ingest); !change.renames {
		return
	}
	seen := map[string]string{}
	for _, e := range m.check() {
		place := fmt.Sprint(e.Tenant, e.Target, e.Finding.Purl)
		if e.Type != scan.TypeFindingChanged {
			if seen[place] != "" && seen[place] != e.Type {
				m.t.Fatalf("a new name both resolved and opened a finding in %s", place)
			}
			seen[place] = e.Type
		}
	}
}

func (m *watchModel) team() *team   { return oneOf(m.world, m.teams...) }
func (m *watchModel) image() string { return fmt.Sprintf("images/sha256:%064d", m.IntN(3)) }

func (m *watchModel) submit() {
	m.team().submit(oneOf(m.world, m.image(), "projects/shop", "projects/till"), m.sbom())
}

// targetOf returns one that a team has, after giving it one if need be.
func (m *watchModel) targetOf(team *team) string {
	if len(team.sboms) == 0 {
		team.submit(m.image(), m.sbom())
	}
	return oneOf(m.world, slices.Sorted(maps.Keys(team.sboms))...)
}

func (m *watchModel) delete() {
	team := m.team()
	team.delete(m.targetOf(team))
}

// changePolicy leaves the last team without one.
func (m *watchModel) changePolicy() { oneOf(m.world, m.teams[:2]...).setPolicy(m.policy()) }

// ingestion is a command that loads a source.
type ingestion struct {
	*hubtest.Process
	// passes is how many had completed before it.
	passes int
}

const completedPasses = `SELECT count(*) FROM generations WHERE state = 'completed'`

func (m *watchModel) startIngest(source string) ingestion {
	extension, files := m.export(source)
	args := []string{"ingest", source, m.t.TempDir()}
	for i, content := range files {
		Must(m.t, os.WriteFile(filepath.Join(args[2], fmt.Sprint(i, extension)), []byte(content), 0o600))
	}
	if source == "osv" || source == "kev" {
		args = append(args, "--complete", "--accept-removals")
	}
	return ingestion{passes: Value[int](m.t, m.hub.DB, completedPasses), Process: m.hub.Start(args...)}
}

func (m *watchModel) finish(i ingestion) {
	if i.Wait() != 0 || !strings.Contains(i.Output(), " 0 refused") {
		m.t.Fatalf("an ingest failed: %s", i.Output())
	}
}

func (m *watchModel) ingestOSV() { m.finish(m.startIngest("osv")) }

// awaitPass returns once the command has observed all, which the stages may not have applied yet.
func (m *watchModel) awaitPass(i ingestion) {
	Eventually(m.t, "the pass completes", func() bool { return Value[int](m.t, m.hub.DB, completedPasses) > i.passes })
}

// holdingConsensus runs do, whose ingests reach the facts and go no further until it returns.
func (m *watchModel) holdingConsensus(do func(ingest func())) {
	m.consensus.Signal(syscall.SIGSTOP)
	defer m.consensus.Signal(syscall.SIGCONT)
	do(func() {
		ingest := m.startIngest("osv")
		m.awaitPass(ingest)
		Eventually(m.t, "the facts are written", func() bool {
			return Value[bool](m.t, m.hub.DB, `
				SELECT bool_and(seq = head) FROM checkpoints JOIN streams ON name = stream WHERE stage IN ('normalize', 'fact-write')`)
		})
		ingest.Stop()
	})
}

// flicker has images evaluated against facts of which no consensus event will ever speak.
func (m *watchModel) flicker() {
	m.holdingConsensus(func(ingest func()) {
		before := slices.Clone(m.records)
		for range 4 {
			m.moveRange()
		}
		ingest()
		for _, team := range m.teams {
			team.submit("projects/till", m.sbom())
			Eventually(m.t, "the SBOM is evaluated", func() bool {
				return !hubtest.Call[scan.Findings](team.api, "GET /scans/projects/till/findings", "").Pending
			})
		}
		m.records = before
		ingest()
	})
}

// merge has two records on one package, of which one proves to be the other's CVE.
func (m *watchModel) merge() {
	m.addRecord(npmEcosystem)
	m.addRecord(npmEcosystem)
	a, b := &m.records[len(m.records)-2], &m.records[len(m.records)-1]
	a.fixed, a.cves = "", []string{fmt.Sprint("CVE-2099-", 1000+len(m.records))}
	b.fixed, b.cves, b.name = "", nil, a.name
	m.teams[2].submit("projects/base", imageSBOM(worldImages[0], "pkg:npm/"+a.name+"@1.0.0"))
	m.ingestOSV()
	m.check()
	b.cves = a.cves
	m.ingestOSV()
	if !slices.ContainsFunc(m.check(), func(e findingNews) bool { return e.Outcome.Resolution == scan.Merged }) {
		m.t.Fatal("no finding is said to have merged")
	}
}

// replaceErratum changes what an erratum covers from a CVE that a tenant has cleared, so no stored finding leads to it.
// It does so in place, and then by way of a removal of which no consensus event will speak.
func (m *watchModel) replaceErratum() {
	const cleared = "CVE-2099-0100"
	m.addRecord(debEcosystem)
	r, team := &m.records[len(m.records)-1], m.teams[1]
	r.cves, r.fixed = []string{cleared}, "3.5-1"
	team.submit("projects/base", imageSBOM(worldImages[0], "pkg:deb/debian/base1@1.0-1?distro=debian-12&upstream="+r.name))
	team.setPolicy(m.clearing(cleared, "pkg:deb/debian/"+r.name))
	for _, removed := range []bool{false, true} {
		r.cves = []string{cleared}
		m.ingestOSV()
		m.check()
		m.withoutWatchers(func() {
			m.holdingConsensus(func(ingest func()) {
				if r.removed = removed; removed {
					ingest()
				}
				r.cves, r.removed = []string{cleared, "CVE-2099-0101"}, false
				ingest()
			})
			m.ingestOSV()
		})
		m.check()
	}
}

func (m *watchModel) kill() {
	i := m.IntN(len(m.watchers))
	m.watchers[i].Kill()
	m.watchers[i] = m.startWatcher()
}

func (m *watchModel) withoutWatchers(do func()) {
	for _, w := range m.watchers {
		w.Stop()
	}
	do()
	for i := range m.watchers {
		m.watchers[i] = m.startWatcher()
	}
}

func (m *watchModel) onFeeds(do func(context.Context, pgx.Tx) error) {
	Must(m.t, pgx.BeginFunc(m.t.Context(), m.scans, func(tx pgx.Tx) error { return do(m.t.Context(), tx) }))
}

func (m *watchModel) newEpoch() {
	m.onFeeds(func(ctx context.Context, tx pgx.Tx) error { return outbox.NewEpoch(ctx, tx, m.team().id.Stream()) })
}

// gap prunes a deletion, a submission and a policy before the stage has read them.
func (m *watchModel) gap() {
	m.withoutWatchers(func() {
		team := m.teams[0]
		team.delete(m.targetOf(team))
		team.submit("projects/till", m.sbom())
		team.setPolicy(m.policy())
		team.submit("projects/shop", m.sbom())
		team.readFeed()
		m.onFeeds(func(ctx context.Context, tx pgx.Tx) error {
			_, err := outbox.Prune(ctx, tx, team.id.Stream(), math.MaxInt64, 0)
			return err
		})
		team.api.Refuses(http.StatusGone, "", "GET /scans/feed/events", "")
	})
}

// check waits for quiet, holds every tenant to a fresh match, and returns the finding events since the last check.
func (m *watchModel) check() (events []findingNews) {
	m.t.Helper()
	var apis []hubtest.API
	for _, team := range m.teams {
		apis = append(apis, team.api)
	}
	hubtest.AwaitFindings(m.t, m.scans, apis...)
	for _, team := range m.teams {
		events = append(events, team.readFeed()...)
		team.check(m.api)
	}
	for _, e := range events {
		m.told[e.Type]++
		for _, change := range e.Changes {
			m.told[string(change)]++
		}
		if e.Type == scan.TypeFindingResolved {
			m.told[string(e.Outcome.Resolution)]++
		}
	}
	return events
}
