package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/gate"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/severity"
	"github.com/vulnstream/vulnstream/schema/text"
)

// few is how many of anything are worth a line each.
const few = 10

// MatchTable says how to write a match for people.
type MatchTable struct {
	// Inventory is set for an SBOM, whose components get no line each, however few.
	Inventory bool
	// Full lists every finding, where a long list would be summed up by package.
	Full bool
	// Explain adds the statements behind each finding.
	Explain bool
}

// Write gives a summary, the findings by what can be done about them, what
// limits the answer, and last the gate's decision.
func (t MatchTable) Write(p *Page, r *gate.Report) {
	findings, suppressed := r.Findings(), r.Suppressed()
	brief := !t.Inventory && len(r.Results) <= few
	if brief {
		for _, result := range r.Results {
			p.Linef("%s: %s", result.Purl, verdict(len(result.Findings), result.Coverage, r.Hidden))
		}
	} else {
		summary(p, r, findings)
	}
	table := findingTable{failOn: r.Gate.FailOn, full: t.Full || t.Explain, named: !brief || len(r.Results) > 1, records: brief}
	listed := table.write(p, findings)
	if t.Explain {
		explain(p, slices.Concat(listed, suppressed))
	}

	var lines []string
	if brief && !t.Explain && (t.Full || len(listed) <= longList) {
		for _, item := range listed {
			lines = append(lines, remarks(table.mention(item), item.Finding)...)
		}
	}
	lines = slices.Concat(lines, table.setAside(suppressed), hidden(r.Hidden), limits(r, t.Full))
	for _, warning := range r.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	if len(lines) > 0 && len(findings) > 0 {
		p.Row()
	}
	for _, line := range lines {
		p.Row(line)
	}
	if r.Gate.Outcome != "" {
		p.Row()
		var uncovered int
		for _, g := range r.Gaps {
			uncovered += len(g.Results)
		}
		p.Row(decision(r.Gate, uncovered))
	}
}

// verdict never says "no findings" unless there is coverage, and nothing is hidden.
func verdict(findings int, coverage match.Coverage, hidden gate.Hidden) string {
	switch {
	case coverage == match.Covered && findings == 0 && hidden.Findings > 0:
		return "nothing with a fix"
	case coverage == match.Covered && findings == 0:
		return "no findings"
	case coverage == match.Covered:
		return Count(findings, "finding")
	case findings == 0:
		return "not known to be clean (coverage: " + string(coverage) + ")"
	}
	return Count(findings, "finding") + ", and there may be more (coverage: " + string(coverage) + ")"
}

func summary(p *Page, r *gate.Report, findings []gate.Item) {
	var affected, covered int
	for _, result := range r.Results {
		affected += min(1, len(result.Findings))
		if result.Coverage == match.Covered {
			covered++
		}
	}
	line, all := "", Count(len(r.Results), "component")
	if r.Subject != "" {
		line = text.Clip(r.Subject, 120) + ": "
	}
	switch {
	case len(findings) > 0:
		line += fmt.Sprintf("%s in %s of %s", Count(len(findings), "finding"), number(affected), all)
	case covered == len(r.Results):
		line += verdict(0, match.Covered, r.Hidden) + " in " + all
	case covered > 0:
		line += verdict(0, match.Covered, r.Hidden) + " in " + number(covered) + " of " + all
	default:
		line += all + ", not known to be clean"
	}
	if uncovered := len(r.Results) - covered; uncovered > 0 {
		line += "; coverage is lacking for " + number(uncovered)
	}
	p.Row(line)
	if len(findings) > 0 {
		p.Row(breakdown(findings, gate.KnowsKEV(r.Sources)))
	}
}

func breakdown(findings []gate.Item, knowsKEV bool) string {
	var fixable, exploited, malware int
	for _, f := range findings {
		fixable += min(1, len(f.FixedVersion))
		if f.KEV {
			exploited++
		}
		if f.Kind == advisory.Malware {
			malware++
		}
	}
	counts := []string{number(fixable) + " with a fix", number(exploited) + " known to be exploited"}
	if exploited == 0 && !knowsKEV {
		counts[1] = "no KEV source"
	}
	if malware > 0 {
		counts = append(counts, number(malware)+" malware")
	}
	return strings.Join(counts, ", ") + "; " + bySeverity(findings)
}

func bySeverity(findings []gate.Item) string {
	counts := map[severity.Level]int{}
	for _, f := range findings {
		counts[cmp.Or(f.Severity.Level, severity.Unknown)]++
	}
	return levels(counts)
}

func levels(counts map[severity.Level]int) string {
	var words []string
	for _, level := range []severity.Level{severity.Critical, severity.High, severity.Medium, severity.Low, severity.Negligible, severity.Unknown} {
		if counts[level] > 0 {
			words = append(words, number(counts[level])+" "+strings.Replace(string(level), "unknown", "unrated", 1))
		}
	}
	return strings.Join(words, ", ")
}

func hidden(h gate.Hidden) []string {
	if h.Findings == 0 {
		return nil
	}
	line := "hidden by --only-fixed: " + Count(h.Findings, "finding") + " with no fix"
	if h.KEV > 0 {
		line += ", " + number(h.KEV) + " of them known to be exploited"
	}
	return []string{line}
}

// grouped collects values by key, and keeps the order in which keys first came.
func grouped[K comparable, V any](values []V, key func(V) K) (groups [][]V) {
	places := map[K]int{}
	for _, value := range values {
		k := key(value)
		if _, seen := places[k]; !seen {
			places[k], groups = len(groups), append(groups, nil)
		}
		groups[places[k]] = append(groups[places[k]], value)
	}
	return groups
}

// quoted is the part in which notes of one kind differ.
var quoted = regexp.MustCompile(`"[^"]*"`)

// limits gives each gap in coverage, and each note, once.
func limits(r *gate.Report, full bool) (lines []string) {
	names := func(results []int) string {
		if len(r.Results) == 1 {
			return ""
		}
		if !full && len(results) > 3 {
			return " (" + Count(len(results), "component") + ")"
		}
		var all []string
		for _, i := range results {
			all = append(all, text.Clip(r.Package(i).String(), 60))
		}
		return " (" + strings.Join(all, ", ") + ")"
	}
	for _, g := range r.Gaps {
		lines = append(lines, "coverage: "+g.Cause()+names(g.Results))
	}
	type note struct {
		words  string
		result int
	}
	var notes []note
	for i, result := range r.Results {
		for _, words := range result.Notes {
			if !strings.HasPrefix(words, "nothing has been ingested for ") && words != "no version is given" { // the gap says so
				notes = append(notes, note{words, i})
			}
		}
	}
	groups := grouped(notes, func(n note) string {
		if full {
			return n.words
		}
		return quoted.ReplaceAllString(n.words, "")
	})
	slices.SortStableFunc(groups, func(a, b []note) int { return cmp.Compare(len(b), len(a)) })
	for i, group := range groups {
		if i == few && !full {
			return append(lines, "and "+Count(len(groups)-i, "more note")+"; see --full")
		}
		var results []int
		for _, n := range group {
			results = append(results, n.result)
		}
		if words := group[0].words; slices.ContainsFunc(group, func(n note) bool { return n.words != words }) {
			lines = append(lines, "note: "+words+" (and the like for "+Count(len(group)-1, "more component")+")")
		} else {
			lines = append(lines, "note: "+words+names(results))
		}
	}
	return lines
}

func decision(v gate.Verdict, uncovered int) string {
	threshold := "--fail-on " + v.FailOn.String()
	switch v.Outcome {
	case gate.Passed:
		line := "gate passed: no finding meets " + threshold
		if uncovered > 0 {
			line += "; coverage is lacking for " + Count(uncovered, "component")
		}
		return line
	case gate.Failed:
		line := "gate failed: " + threshold + " is met by " + Count(v.Failing, "finding") + " (marked !)"
		if v.Unrated > 0 {
			line += ", " + number(v.Unrated) + " of them for having no severity (see --unrated-as)"
		}
		return line
	}
	return "gate undecided: no finding meets " + threshold + ", but the hub knows too little"
}

// Refusal says why a gate did not pass, with the remedy for any want of knowledge.
func Refusal(v gate.Verdict) string {
	if v.Outcome == gate.Undecided {
		return "--fail-on cannot be decided: " + obstacles(v.Obstacles)
	}
	line := "--fail-on " + v.FailOn.String() + " is met by " + Count(v.Failing, "finding")
	if len(v.Obstacles) > 0 {
		line += ", and there may be more: " + obstacles(v.Obstacles)
	}
	return line
}

func obstacles(all []gate.Obstacle) string {
	var reasons, names []string
	for _, o := range all {
		reasons, names = append(reasons, o.Reason), append(names, o.Name)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	remedy := "Load what is missing with sync or ingest"
	switch strings.Join(names, ",") {
	case gate.AllowUndetermined:
		remedy = "Give each package's purl with its version"
	case gate.AllowNoSource:
		remedy = "Write the SBOM with a scanner that names them"
	}
	return fmt.Sprintf("%s. %s, or accept that with --allow-uncovered=%s", some(reasons, 5), remedy, strings.Join(names[:min(len(names), few)], ","))
}
