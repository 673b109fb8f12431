package e2e_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/gate"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/sbom"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// team is a tenant that remembers what it has handed in, and folds its feed.
type team struct {
	t   *testing.T
	id  scan.Tenant
	api hubtest.API
	// sboms are by path, such as "projects/shop".
	sboms  map[string]string
	policy scan.Policy
	// unannounced are the scans that succeeded, in order, whose event is still to be read.
	unannounced []string
	seq         uint64
	// open is what the events add up to, by finding key.
	open map[string]scan.FindingEvent
}

func newTeam(t *testing.T, id scan.Tenant, api hubtest.API) *team {
	return &team{t: t, id: id, api: api, sboms: map[string]string{}, open: map[string]scan.FindingEvent{}}
}

func (m *team) submit(target, document string) scan.Receipt {
	m.t.Helper()
	receipt := hubtest.Call[scan.Receipt](m.api, "POST /scans/"+target, document)
	if receipt.Unchanged != (m.sboms[target] == document) {
		m.t.Fatalf("%s got %+v", m.id, receipt)
	}
	if m.sboms[target] = document; !receipt.Unchanged {
		m.unannounced = append(m.unannounced, receipt.ScanID)
	}
	return receipt
}

func (m *team) fail(target string) {
	m.t.Helper()
	m.api.Refuses(http.StatusUnprocessableEntity, "failed", "POST /scans/"+target, `{"bomFormat":"CycloneDX"`)
}

func (m *team) delete(target string) {
	m.t.Helper()
	if reply := m.api.Try("DELETE /scans/"+target, ""); reply.Status != http.StatusNoContent {
		m.t.Fatalf("%s deletes %s: %+v", m.id, target, reply)
	}
	delete(m.sboms, target)
}

func (m *team) setPolicy(p scan.Policy) {
	m.t.Helper()
	hubtest.Call[scan.Policy](m.api, "PUT /scans/policy", string(canonical.Encode(p)))
	m.policy = p
}

type findingNews struct {
	Type string `json:"type"`
	scan.FindingEvent
}

// readFeed folds the new events, each of which must follow from those before it, and returns those on findings.
func (m *team) readFeed() (news []findingNews) {
	m.t.Helper()
	for _, e := range m.api.FeedAfter(m.seq) {
		follows := e.Seq == m.seq+1
		switch m.seq = e.Seq; e.Type {
		case scan.TypeCompleted:
			c, err := canonical.Decode[scan.Completed](e.Data)
			Must(m.t, err)
			Must(m.t, c.Verify(m.id))
			if follows = follows && slices.Index(m.unannounced, c.ScanID) == 0; follows {
				m.unannounced = m.unannounced[1:]
			}
		case scan.TypeFindingOpened, scan.TypeFindingChanged, scan.TypeFindingResolved:
			f, err := canonical.Decode[scan.FindingEvent](e.Data)
			Must(m.t, err)
			follows, news = follows && m.fold(e.Type, f), append(news, findingNews{e.Type, f})
		}
		if !follows {
			m.t.Fatalf("%s's event %d does not follow from those before it: %s %s", m.id, e.Seq, e.Type, e.Data)
		}
	}
	if len(m.unannounced) > 0 {
		m.t.Fatalf("%s's feed lacks the scans %q", m.id, m.unannounced)
	}
	return news
}

func (m *team) fold(eventType string, f scan.FindingEvent) (follows bool) {
	held, open := m.open[f.Key]
	m.open[f.Key] = f
	switch eventType {
	case scan.TypeFindingOpened:
		follows = !open
	case scan.TypeFindingChanged:
		follows = open && f.Previous.ChangesFrom(&held.Finding) == nil && len(f.Changes) > 0 && slices.Equal(f.Changes, f.Finding.ChangesFrom(&held.Finding))
	default:
		follows = open && f.Finding.ChangesFrom(&held.Finding) == nil
		delete(m.open, f.Key)
	}
	return follows && f.Tenant == m.id && f.Cause.Kind != "" && (!open || held.Name() == f.Name())
}

// check holds the stored findings to a fresh match of each SBOM, and to the folded feed.
func (m *team) check(hub hubtest.API) {
	m.t.Helper()
	if listed := hubtest.Call[scan.ListPage](m.api, "GET /scans", "").Targets; len(listed) != len(m.sboms) {
		m.t.Fatalf("%s has %d scans, and these are listed: %+v", m.id, len(m.sboms), listed)
	}
	folded := maps.Clone(m.open)
	for target, document := range m.sboms {
		answer := hubtest.Call[scan.Findings](m.api, "GET /scans/"+target+"/findings", "")
		var stored []string
		for _, f := range answer.Findings {
			stored = append(stored, "open "+string(canonical.Encode(f.Finding)))
			if told, open := folded[f.Key]; !open || told.Name() != answer.Name() || f.ChangesFrom(&told.Finding) != nil {
				m.t.Fatalf("%s's %s has %s, and its feed says %s", m.id, target, canonical.Encode(f), canonical.Encode(told))
			}
			delete(folded, f.Key)
		}
		for _, f := range answer.Excepted {
			stored = append(stored, "excepted "+string(canonical.Encode(f.Finding)))
		}
		fresh := m.freshMatch(hub, document)
		if slices.Sort(stored); answer.Pending || !slices.Equal(stored, fresh) {
			m.t.Fatalf("%s's %s (pending: %t) differs from a fresh match.\nOnly stored:\n%s\nOnly fresh:\n%s\nSBOM: %s\nPolicy: %s",
				m.id, target, answer.Pending, linesOnlyIn(stored, fresh), linesOnlyIn(fresh, stored), document, canonical.Encode(m.policy))
		}
	}
	if len(folded) > 0 {
		m.t.Fatalf("%s's feed leaves open what is not stored: %s", m.id, canonical.Encode(folded))
	}
}

// freshMatch asks about the whole SBOM at once, as a build would.
func (m *team) freshMatch(hub hubtest.API, document string) (lines []string) {
	m.t.Helper()
	read, err := sbom.Read([]byte(document))
	Must(m.t, err)
	ignores, err := m.policy.Ignores()
	Must(m.t, err)
	answer := hubtest.Call[match.Answer](hub, "POST /match",
		fmt.Sprintf(`{"sbom":%s,"vex":%s,"trust":%s}`, document, canonical.Encode(m.policy.VEX), canonical.Encode(m.policy.Weights)))
	for _, r := range (gate.Policy{Ignores: ignores}).Apply(read.Components, answer, time.Now()).Results {
		for _, f := range r.Findings {
			lines = append(lines, "open "+string(canonical.Encode(scan.FindingOf(&r, &f))))
		}
		for _, f := range r.Suppressed {
			if gate.IsIgnored(&f) {
				lines = append(lines, "excepted "+string(canonical.Encode(scan.FindingOf(&r, &f))))
			}
		}
	}
	return slices.Sorted(slices.Values(lines))
}

func linesOnlyIn(these, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(these), func(line string) bool { return slices.Contains(others, line) }), "\n")
}
