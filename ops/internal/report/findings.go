package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/decimal"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/gate"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/schema/text"
)

const (
	// A list of more than longList rows is cut to its first shortList, and summed up by package.
	longList  = 50
	shortList = 20
)

// findingTable writes findings. A row is one vulnerability in all the packages
// that were built from one source.
type findingTable struct {
	failOn gate.Threshold
	full   bool
	// named and records add the columns of the package and of the upstream ids.
	named, records bool
	// reach is set for watched findings, whose EPSS scores are only lower bounds.
	reach map[*match.Finding]scan.Reach
}

// write returns the first finding of each row, in the order of the rows.
func (t findingTable) write(p *Page, findings []gate.Item) (listed []gate.Item) {
	slices.SortStableFunc(findings, func(a, b gate.Item) int {
		return cmp.Or(gate.TrueFirst(t.failOn.MetBy(a.Finding), t.failOn.MetBy(b.Finding)), gate.ByUrgency(a, b))
	})
	var attacks, fixable, others []gate.Item
	for _, item := range findings {
		switch {
		case item.IsAttack():
			attacks = append(attacks, item)
		case item.FixedVersion != "":
			fixable = append(fixable, item)
		default:
			others = append(others, item)
		}
	}
	return slices.Concat(
		t.section(p, "Exploited or malicious", attacks, true),
		t.section(p, "Fix available", fixable, t.full),
		t.section(p, "No fix known", others, t.full),
	)
}

func (t findingTable) section(p *Page, title string, findings []gate.Item, full bool) (listed []gate.Item) {
	if len(findings) == 0 {
		return nil
	}
	rows := grouped(findings, func(i gate.Item) [7]string {
		return [...]string{i.Vulnerability, buildOf(i), i.FixedVersion, i.FixRequires, rating(i.Severity), standing(i.Finding), string(t.reach[i.Finding])}
	})
	for _, row := range rows {
		listed = append(listed, row[0])
	}
	p.Row()
	p.Linef("%s: %s", title, number(len(findings)))
	cut := !full && len(rows) > longList
	if cut {
		rows = rows[:shortList]
	}
	cells := [][]string{{"  VULNERABILITY", "SEVERITY", "EPSS", "PACKAGE", "INSTALLED", "FIXED IN", "REACH", "NOTE", "RECORDS", "SUMMARY"}}
	for _, row := range rows {
		f, mark := row[0], "  "
		if t.failOn.MetBy(f.Finding) {
			mark = "! "
		}
		var name, installed, records string
		if t.named {
			name, installed = packageOf(row), text.Clip(f.Package.Version, 40)
		}
		if t.records {
			records = some(slices.DeleteFunc(slices.Clone(f.Records), func(id string) bool { return id == f.Vulnerability }), 2)
		}
		epss := percent(f.EPSS.Probability)
		if epss != "" && t.reach != nil {
			epss = ">=" + epss
		}
		cells = append(cells, []string{
			mark + f.Vulnerability, rating(f.Severity), epss, name, installed, fixOf(f.Finding), string(t.reach[f.Finding]),
			standing(f.Finding), records, text.Clip(f.Summary, 60),
		})
	}
	columns(p, cells)
	if cut {
		p.Linef("  and %s; --full lists them. All %s, by package:", Count(len(listed)-len(rows), "more row"), number(len(findings)))
		t.byPackage(p, findings)
	}
	return listed
}

// byPackage counts the vulnerabilities of each source package.
func (t findingTable) byPackage(p *Page, findings []gate.Item) {
	builds := grouped(findings, buildOf)
	cells := [][]string{{"  PACKAGE", "INSTALLED", "HIGHEST FIX", "VULNERABILITIES"}}
	for _, build := range builds[:min(len(builds), longList)] {
		highest, mark := build[0], "  "
		if t.failOn.MetBy(highest.Finding) {
			mark = "! "
		}
		var distinct []gate.Item
		for _, same := range grouped(build, func(i gate.Item) string { return i.Vulnerability }) {
			f := same[0]
			if distinct = append(distinct, f); f.FixedVersion != "" && f.Product.Scheme().Compare(f.FixedVersion, highest.FixedVersion) > 0 {
				highest = f
			}
		}
		cells = append(cells, []string{mark + packageOf(build), text.Clip(highest.Package.Version, 40), fixOf(highest.Finding), bySeverity(distinct)})
	}
	columns(p, cells)
	if len(builds) > longList {
		p.Linef("  and %s", Count(len(builds)-longList, "more package"))
	}
}

// columns writes a header and its rows, without the columns that are empty.
func columns(p *Page, rows [][]string) {
	var used []int
	for column := range rows[0] {
		if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			used = append(used, column)
		}
	}
	for _, row := range rows {
		var cells []string
		for _, column := range used {
			cells = append(cells, cmp.Or(row[column], "-"))
		}
		p.Row(cells...)
	}
}

func buildOf(i gate.Item) string {
	return strings.Join([]string{i.Product.Ecosystem(), i.Package.Release, i.Package.Source, i.Package.Version}, " ")
}

// packageOf names the packages of findings that have one source.
func packageOf(findings []gate.Item) string {
	if built := len(grouped(findings, func(i gate.Item) string { return i.Package.Name })); built > 1 {
		return fmt.Sprintf("%s (%d packages)", text.Clip(findings[0].Package.Source, 60), built)
	}
	return text.Clip(findings[0].Package.Name, 60)
}

func fixOf(f *match.Finding) string {
	if f.FixRequires != "" {
		return f.FixedVersion + " (" + f.FixRequires + ")"
	}
	return f.FixedVersion
}

func percent(probability decimal.Decimal) string {
	share, err := strconv.ParseFloat(probability.String(), 64)
	switch {
	case err != nil: // there is no score
		return ""
	case share < 0.001:
		return "<0.1%"
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}

// standing says in a word or two what sets a finding apart.
func standing(f *match.Finding) string {
	var words []string
	for _, trait := range []struct {
		has  bool
		word string
	}{
		{f.KEV, "KEV"},
		{f.Kind == advisory.Malware || f.Kind == advisory.Informational, string(f.Kind)},
		{f.Status == fact.Unknown, "undecided"},
		{f.Status == fact.UnderInvestigation, inWords(f.Status)},
		{f.Conditional, "conditional"},
		{len(f.Dissent) > 0, "disputed"},
	} {
		if trait.has {
			words = append(words, trait.word)
		}
	}
	return strings.Join(words, ", ")
}

func inWords(s fact.Status) string { return strings.ReplaceAll(string(s), "_", " ") }

// mention names a finding in a sentence.
func (t findingTable) mention(item gate.Item) string {
	if t.named {
		return item.Vulnerability + " in " + item.Package.Name
	}
	return item.Vulnerability
}

func remarks(name string, f *match.Finding) (lines []string) {
	if f.Status == fact.Unknown {
		lines = append(lines, name+" could not be decided: "+f.Reason)
	} else if f.Reason != "" {
		lines = append(lines, name+": "+text.Clip(f.Reason, 120))
	}
	if f.Conditional {
		lines = append(lines, name+" depends on: "+conditions(f.Conditions))
	}
	for _, d := range f.Dissent {
		lines = append(lines, fmt.Sprintf("%s is disputed by %s (%s): %s", name, d.Issuer, d.Record, cmp.Or(d.Reason, inWords(d.Status))))
	}
	return lines
}

// setAside lists each ignore, since someone has to renew it, and counts the
// rest of what is suppressed by its cause, unless there is little of it.
func (t findingTable) setAside(suppressed []gate.Item) (lines []string) {
	var ignored, cleared []gate.Item
	for _, item := range suppressed {
		if gate.IsIgnored(item.Finding) {
			ignored = append(ignored, item)
		} else {
			cleared = append(cleared, item)
		}
	}
	for _, same := range grouped(ignored, func(i gate.Item) [3]string { return [...]string{i.Vulnerability, buildOf(i), i.Reason} }) {
		lines = append(lines, same[0].Vulnerability+" in "+packageOf(same)+" is "+same[0].Reason)
	}
	if t.full || len(cleared) <= few {
		for _, item := range cleared {
			lines = append(lines, t.mention(item)+" is suppressed: "+text.Clip(cmp.Or(item.Reason, inWords(item.Status)), 200))
		}
		return lines
	}
	cause := func(i gate.Item) string {
		if gate.IsCleared(i.Finding) {
			return "cleared by " + some(i.Issuers, 2)
		}
		return "since " + i.Reason
	}
	var counts []string
	for _, same := range grouped(cleared, cause) {
		counts = append(counts, number(len(same))+" "+cause(same[0]))
	}
	return append(lines, "suppressed: "+some(counts, 5)+"; --full lists them")
}
