package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/vulnstream/vulnstream/schema/gate"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// Judged is a target's findings, with the gate's decision if one was asked for.
type Judged struct {
	scan.Findings
	Gate gate.Verdict `json:"gate,omitzero"`
}

// ScanTable says how to write a target's findings for people.
type ScanTable struct {
	// Full lists every finding, where a long list would be summed up by package.
	Full bool
	// summaryOnly lists none.
	summaryOnly bool
}

// Write is in the order of MatchTable.Write.
func (t ScanTable) Write(p *Page, j Judged) {
	findings, reach := itemsOf(j.Findings.Findings)
	var uncovered int
	var lines []string
	if j.Gaps != nil {
		for _, g := range *j.Gaps {
			uncovered += g.Components
			lines = append(lines, "coverage: "+g.AsMatched().Cause()+" ("+Count(g.Components, "component")+")")
		}
	}
	p.Linef("%s: %s", j.Name(), standingOf(j.Findings, uncovered))
	if len(findings) > 0 {
		p.Row(breakdown(findings, gate.KnowsKEV(j.Sources) || j.Gaps == nil))
	}
	if !t.summaryOnly {
		table := findingTable{failOn: j.Gate.FailOn, full: t.Full, named: true, reach: reach}
		table.write(p, findings)
		excepted, _ := itemsOf(j.Excepted)
		lines = append(table.setAside(excepted), lines...)
		if len(findings) > 0 && len(lines)+len(j.Warnings) > 0 {
			p.Row()
		}
	}
	for _, line := range lines {
		p.Row(line)
	}
	warn(p, j.Warnings)
	if j.Gate.Outcome != "" && j.Doubt() == "" && !j.Outdated() {
		p.Row()
		p.Row(decision(j.Gate, uncovered))
	}
}

// standingOf never says "no findings" unless they are current, and everything is covered.
func standingOf(f scan.Findings, uncovered int) string {
	doubt := f.Doubt()
	if f.Outdated() {
		doubt = cmp.Or(doubt, "its latest SBOM could not be read")
	} else if uncovered > 0 {
		doubt = cmp.Or(doubt, "coverage is lacking for "+Count(uncovered, "component"))
	}
	line := Count(len(f.Findings), "finding")
	switch {
	case len(f.Findings) > 0:
	case doubt != "":
		line = "not known to be clean"
	case len(f.Excepted) > 0:
		line = "nothing open"
	default:
		line = "no findings"
	}
	if len(f.Excepted) > 0 {
		line += ", " + number(len(f.Excepted)) + " excepted"
	}
	if doubt != "" {
		line += "; " + doubt
	}
	return line
}

// itemsOf returns watched findings as a match's, in order, and the reachability of each.
func itemsOf(tracked []scan.Tracked) ([]gate.Item, map[*match.Finding]scan.Reach) {
	asked, answer := make([]match.Query, len(tracked)), match.Answer{Results: make([]match.Result, len(tracked))}
	for i, f := range tracked {
		asked[i].Purl = f.Purl
		answer.Results[i] = match.Result{Purl: f.Purl, Product: f.Product, Coverage: match.Covered, Findings: []match.Finding{*f.AsMatched()}}
	}
	r := gate.Policy{}.Apply(asked, answer, time.Time{})
	items, reach := r.Findings(), map[*match.Finding]scan.Reach{}
	for i, item := range items {
		reach[item.Finding] = tracked[i].Reachability
	}
	return items, reach
}

func warn(p *Page, warnings []string) {
	for _, warning := range warnings {
		p.Row("warning: " + warning)
	}
}

// ScansAffected writes the findings on one vulnerability in all of a tenant's targets.
func ScansAffected(p *Page, id string, all scan.AffectedPage) {
	var open int
	cells := [][]string{{"IMAGE OR PROJECT", "VULNERABILITY", "SEVERITY", "PACKAGE", "INSTALLED", "FIXED IN", "REACH", "NOTE"}}
	for _, t := range all.Targets {
		open += min(1, len(t.Findings))
		items, reach := itemsOf(slices.Concat(t.Findings, t.Excepted))
		for i, f := range items {
			note := standing(f.Finding)
			if i >= len(t.Findings) {
				note = f.Reason
			}
			cells = append(cells, []string{t.Name(), f.Vulnerability, rating(f.Severity), f.Package.Name, f.Package.Version, fixOf(f.Finding), string(reach[f.Finding]), note})
		}
	}
	switch {
	case len(all.Targets) > 0:
		line := id + " is open in " + number(open) + " of your images and projects"
		if excepted := len(all.Targets) - open; excepted > 0 {
			line += ", and excepted in " + number(excepted)
		}
		p.Row(line)
		p.Row()
		columns(p, cells)
	case all.Doubt() != "":
		p.Linef("it is not known what %s affects: %s", id, all.Doubt())
	default:
		p.Linef("no image or project has a finding on %s", id)
	}
	warn(p, all.Warnings)
}
