package watch

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// ledger collects what an evaluation writes and announces.
type ledger struct {
	findings watched.Changes
	events   outbox.Batch
	now      time.Time
	// mayLackKnowledge reports whether the hub is empty or still loading.
	mayLackKnowledge func() bool
}

// compare notes the differences between a job's stored findings and its verdicts. What opens
// is announced before what ends. It reports whether it has put off resolving any.
func (l *ledger) compare(j *job, verdicts []*verdict) (putOff bool) {
	type identity struct {
		component     int64
		vulnerability string
	}
	ended := make(map[identity]*watched.Finding, len(j.stored))
	for i, f := range j.stored {
		ended[identity{f.Component, f.Vulnerability}] = &j.stored[i]
	}
	fresh, verdictOf := freshFindings(j, verdicts)
	var begun []*watched.Finding
	for i := range fresh {
		f := &fresh[i]
		if id := (identity{f.Component, f.Vulnerability}); ended[id] != nil {
			l.carry(j, ended[id], f, verdictOf[f.Component])
			delete(ended, id)
		} else {
			begun = append(begun, f)
		}
	}
	if len(begun)+len(ended) == 0 {
		return false
	}

	left, used := map[product.Key][]*watched.Finding{}, make(map[canonical.Digest]bool, len(j.stored))
	for i, f := range j.stored {
		if used[f.Key] = true; ended[identity{f.Component, f.Vulnerability}] != nil {
			left[f.Product] = append(left[f.Product], &j.stored[i])
		}
	}
	for _, f := range begun {
		// It goes on from a finding that had another id, or was in a version that is gone.
		i := slices.IndexFunc(left[f.Product], func(old *watched.Finding) bool {
			return (old.Component == f.Component || verdictOf[old.Component] == nil) && akin(old.Body, f.Body)
		})
		if i < 0 {
			f.Key = newKey(j, f, used)
			l.carry(j, nil, f, verdictOf[f.Component])
			continue
		}
		old := left[f.Product][i]
		l.carry(j, old, f, verdictOf[f.Component])
		left[f.Product] = slices.Delete(left[f.Product], i, i+1)
		delete(ended, identity{old.Component, old.Vulnerability})
	}
	for i, f := range j.stored {
		if ended[identity{f.Component, f.Vulnerability}] == nil {
			continue
		}
		v := verdictOf[f.Component]
		outcome := outcomeOf(&f, v, fresh)
		if outcome.Coverage != "" && v.Coverage != match.Covered && v.Lacks == "" && outcome.Reason == "" && outcome.MergedInto == "" && l.mayLackKnowledge() {
			putOff = true
			continue
		}
		l.end(j, &j.stored[i], outcome)
	}
	return putOff
}

// freshFindings places the verdicts' findings in the job's image, and returns each component's verdict.
func freshFindings(j *job, verdicts []*verdict) (fresh []watched.Finding, verdictOf map[int64]*verdict) {
	verdictOf = make(map[int64]*verdict, len(verdicts))
	for i, v := range verdicts {
		c := &j.components[i]
		verdictOf[c.Component] = v
		for _, f := range v.held {
			if f.Place = c.Place; c.Reachability != nil {
				measured := f.Finding
				for _, name := range slices.Concat([]string{f.Vulnerability}, f.Aliases) {
					measured.Reachability = scan.Graver(measured.Reachability, c.Reachability[strings.ToLower(name)])
				}
				f.Body = watched.NewBody(measured)
			}
			fresh = append(fresh, f)
		}
	}
	return fresh, verdictOf
}

// akin reports whether two findings are one vulnerability. Sharing a record is not
// enough: one record may list every CVE of a package.
func akin(a, b *watched.Body) bool {
	return slices.Contains(a.Names, strings.ToLower(b.Vulnerability)) || slices.Contains(b.Names, strings.ToLower(a.Vulnerability))
}

// newKey is the same whenever the same finding opens, unless another has inherited it.
func newKey(j *job, f *watched.Finding, used map[canonical.Digest]bool) canonical.Digest {
	o := canonical.Open(nil).Text("tenantId", string(j.Tenant)).Text("target", j.Name()).Int("component", int(f.Component))
	key := canonical.Sum(o.Text("vulnerabilityId", f.Vulnerability).Close())
	for used[key] {
		key = canonical.Sum(key[:])
	}
	used[key] = true
	return key
}

// outcomeOf says why a stored finding is not among the fresh ones. v is nil if its component is gone.
func outcomeOf(f *watched.Finding, v *verdict, fresh []watched.Finding) scan.Outcome {
	if v == nil {
		return scan.Outcome{Resolution: scan.Removed}
	}
	outcome := scan.Outcome{Resolution: scan.NotAffected, Coverage: v.Coverage}
	for i := range fresh {
		if other := &fresh[i]; other.Component == f.Component && other.Standing == watched.Open && akin(f.Body, other.Body) {
			outcome.Resolution, outcome.MergedInto = scan.Merged, other.KeyText()
			return outcome
		}
	}
	for _, s := range v.Suppressed {
		if s.Vulnerability == f.Vulnerability || slices.Contains(s.Aliases, f.Vulnerability) {
			outcome.Resolution, outcome.Reason = scan.Suppressed, cmp.Or(s.Reason, string(s.Status))
			return outcome
		}
	}
	if v.Coverage != match.Covered && v.Coverage != match.Partial {
		outcome.Resolution = scan.NotCovered
	}
	return outcome
}

// carry stores f in the place of old, which is nil for a new finding, and announces what is news.
func (l *ledger) carry(j *job, old, f *watched.Finding, v *verdict) {
	if f.Since = l.now; old != nil {
		if f.Key = old.Key; old.Standing == f.Standing {
			f.Since = old.Since
		}
		if old.Place == f.Place && old.Standing == f.Standing && old.Encoded == f.Encoded {
			return
		}
		l.findings.Delete(old)
	}
	l.findings.Insert(f)
	switch wasOpen := old != nil && old.Standing == watched.Open; {
	case f.Standing == watched.Open && !wasOpen:
		l.announce(j, scan.TypeFindingOpened, f, scan.FindingEvent{})
	case f.Standing == watched.Open:
		if changes := f.ChangesFrom(&old.Finding); changes != nil {
			l.announce(j, scan.TypeFindingChanged, f, scan.FindingEvent{Changes: changes, Previous: &old.Finding})
		}
	case wasOpen:
		outcome := scan.Outcome{Resolution: scan.Suppressed, Reason: f.Reason, Coverage: v.Coverage}
		if f.Standing == watched.Excepted {
			outcome.Resolution = scan.Excepted
		}
		l.announce(j, scan.TypeFindingResolved, old, scan.FindingEvent{Outcome: outcome})
	}
}

func (l *ledger) end(j *job, f *watched.Finding, outcome scan.Outcome) {
	if l.findings.Delete(f); f.Standing == watched.Open {
		l.announce(j, scan.TypeFindingResolved, f, scan.FindingEvent{Outcome: outcome})
	}
}

func (l *ledger) announce(j *job, eventType string, f *watched.Finding, e scan.FindingEvent) {
	e.Tenant, e.Target, e.Key, e.Finding, e.Cause = j.Tenant, j.Target, f.KeyText(), f.Finding, j.causeOf(f.Body)
	feed := topology.Feed(j.Tenant)
	l.events.Append(feed, topology.FeedEvent(feed, eventType, e))
}
