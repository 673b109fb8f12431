package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vulnstream/vulnstream/schema/formats/upstream"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/schema/text"
)

// Submitted is a scan's receipt, with its findings if they were waited for.
type Submitted struct {
	scan.Receipt
	Evaluation *Judged `json:"evaluation,omitzero"`
}

// ScanReceipt sums up the findings, and lists them only for a gate.
func ScanReceipt(p *Page, s Submitted) {
	line := fmt.Sprintf("scan %s of %s: %s", s.ScanID, s.Name(), Count(s.Components, "component"))
	if s.Unchanged {
		line += ", unchanged"
	}
	p.Row(line)
	if s.Evaluation == nil {
		warn(p, s.Warnings)
		return
	}
	j := *s.Evaluation
	j.Warnings = j.With(scan.Freshness{Lag: j.Lag, Warnings: s.Warnings}).Warnings
	ScanTable{summaryOnly: j.Gate.Outcome == ""}.Write(p, j)
}

// Deleted names a target that is no longer watched.
type Deleted struct {
	Name string `json:"deleted"`
}

// ScanDeleted confirms a deletion.
func ScanDeleted(p *Page, d Deleted) { p.Linef("%s is deleted, and no longer watched", d.Name) }

// ScanDetail writes the latest attempt, and apart from it the latest evidence.
func ScanDetail(p *Page, d scan.Detail) {
	target := func(t scan.Target) {
		if t.Project != "" {
			p.Row("  project", t.Project)
		}
		p.Row("  digest", t.Image)
	}
	a := d.LatestAttempt
	p.Linef("Latest attempt: %s", a.State)
	p.Row("  scan", a.ScanID)
	target(a.Target)
	p.Row("  at", moment(a.At))
	if a.Error != "" {
		p.Row("  error", a.Error)
	}
	p.Row()
	e := d.Evidence
	if e == nil {
		p.Row("Latest successful evidence: none")
		return
	}
	p.Row("Latest successful evidence")
	p.Row("  scan", e.ScanID)
	target(e.Target)
	p.Row("  at", moment(e.Updated))
	p.Row("  SBOM", "sha256:"+e.CanonicalBOM)
	p.Row("  components", number(e.Components.Total)+", with "+Count(e.Components.Distinct, "distinct purl"))
	reachability := "not measured"
	if r := e.Reachability; r != nil {
		reachability = fmt.Sprintf("%s reachable, %s unreachable, %s unknown", number(r.Reachable), number(r.Unreachable), number(r.Unknown))
	}
	p.Row("  reachability", reachability)
}

// ScanList writes a tenant's targets.
func ScanList(p *Page, all scan.ListPage) {
	if len(all.Targets) == 0 {
		p.Linef("%s has nothing watched; see scan submit", all.Tenant)
		return
	}
	cells := [][]string{{"IMAGE OR PROJECT", "SUBMITTED", "OPEN FINDINGS", "NOTE"}}
	for _, t := range all.Targets {
		var open, note string
		if t.Open != nil {
			open = cmp.Or(levels(*t.Open), "0")
		}
		switch {
		case t.Problem != "":
			note = "its evaluation failed: " + text.Clip(t.Problem, 100)
		case t.Pending:
			note = "pending"
		case t.Uncovered > 0:
			note = "not covered: " + number(t.Uncovered) + " of its components"
		}
		cells = append(cells, []string{t.Name(), moment(t.Submitted), open, note})
	}
	columns(p, cells)
	warn(p, all.Warnings)
}

// ScanPolicy writes a tenant's policy.
func ScanPolicy(p *Page, policy scan.SavedPolicy) {
	if policy.Revision == 0 {
		p.Row("no policy has been set")
		return
	}
	p.Linef("policy revision %d: %s", policy.Revision, contents(policy.Policy))
	table := func(rows [][]string) {
		if len(rows) > 1 {
			p.Row()
			columns(p, rows)
		}
	}
	rows := [][]string{{"VEX DOCUMENT", "AUTHOR", "STATEMENTS"}}
	for _, document := range policy.VEX {
		head, _, _ := upstream.Decode[struct { // the hub has read it, and what is not found here is left blank
			ID         string     `json:"@id"`
			Author     string     `json:"author"`
			Statements []struct{} `json:"statements"`
		}](document)
		var statements string
		if head.Statements != nil {
			statements = number(len(head.Statements))
		}
		rows = append(rows, []string{cmp.Or(text.Clip(head.ID, 100), "-"), text.Clip(head.Author, 60), statements})
	}
	table(rows)
	rows = [][]string{{"EXCEPTION", "PACKAGE", "UNTIL", "REASON"}}
	for _, e := range policy.Exceptions {
		if e.Until < time.Now().UTC().Format(time.DateOnly) {
			e.Until += " (expired)"
		}
		rows = append(rows, []string{e.ID, e.Package, e.Until, e.Reason})
	}
	table(rows)
	rows = [][]string{{"ISSUER", "WEIGHT"}}
	for _, issuer := range slices.Sorted(maps.Keys(policy.Weights)) {
		rows = append(rows, []string{issuer, policy.Weights[issuer].String()})
	}
	table(rows)
}

// ScanPolicyReplaced writes a new policy, and what has gone for it.
func ScanPolicyReplaced(p *Page, old, saved scan.SavedPolicy) {
	ScanPolicy(p, saved)
	if old.Revision == 0 {
		return
	}
	if p.Row(); old.Revision == saved.Revision {
		p.Row("nothing has changed")
	} else {
		p.Linef("it replaces all of revision %d: %s", old.Revision, contents(old.Policy))
	}
}

func contents(p scan.Policy) string {
	return Count(len(p.VEX), "VEX document") + ", " + Count(len(p.Exceptions), "exception") + ", " + Count(len(p.Weights), "weight")
}
