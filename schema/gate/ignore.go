package gate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/vex"
)

// MaxIgnoreBytes is the size of the largest file of ignores.
const MaxIgnoreBytes = 1 << 20

// ignoredPrefix starts the reason of a finding that an Ignore suppressed.
const ignoredPrefix = "ignored until "

// Ignore accepts a risk for a time. It does not say that anything is unaffected.
type Ignore struct {
	// ID is a finding's id, or one of its aliases, in any case.
	ID string
	// Package is a name or a purl, with or without a version. Empty, it is every package.
	Package string
	// Until is the last day on which it holds, in UTC.
	Until  time.Time
	Reason string

	// purl is Package, if that is one.
	purl vex.Artifact
}

// ReadIgnores reads a YAML or JSON list. Whatever is not understood is an error,
// since a dropped key would widen an entry.
func ReadIgnores(data []byte) (ignores []Ignore, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return ignores, nil
		} else if err != nil {
			return nil, err
		}
		list := document.Content[0]
		if list.Kind != yaml.SequenceNode && list.Tag != "!!null" {
			return nil, fmt.Errorf("line %d: it must be a list of entries, each with id, until, reason and perhaps package", list.Line)
		}
		for _, entry := range list.Content {
			ignore, err := readIgnore(entry)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", entry.Line, err)
			}
			ignores = append(ignores, ignore)
		}
	}
}

func readIgnore(entry *yaml.Node) (ignore Ignore, err error) {
	if entry.Kind != yaml.MappingNode {
		return ignore, errors.New("an entry must have the keys id, until and reason")
	}
	var until string
	fields := map[string]*string{"id": &ignore.ID, "package": &ignore.Package, "until": &until, "reason": &ignore.Reason}
	for pair := range slices.Chunk(entry.Content, 2) {
		key, field := pair[0].Value, fields[pair[0].Value]
		switch {
		case field == nil:
			return ignore, fmt.Errorf("the key %.40q is not id, package, until or reason", key)
		case *field != "":
			return ignore, fmt.Errorf("%s is given twice", key)
		case pair[1].Decode(field) != nil || strings.TrimSpace(*field) == "":
			return ignore, fmt.Errorf("%s must be one piece of text", key)
		}
		*field = strings.Join(strings.Fields(*field), " ")
	}
	return NewIgnore(ignore.ID, ignore.Package, until, ignore.Reason)
}

// NewIgnore checks an entry. Only pkg may be empty.
func NewIgnore(id, pkg, until, reason string) (ignore Ignore, err error) {
	ignore = Ignore{ID: strings.TrimSpace(id), Package: strings.TrimSpace(pkg), Reason: strings.TrimSpace(reason)}
	for _, field := range [][2]string{{"id", ignore.ID}, {"until", until}, {"reason", ignore.Reason}} {
		if field[1] == "" {
			return ignore, fmt.Errorf("the entry has no %s", field[0])
		}
	}
	if ignore.Until, err = time.Parse(time.DateOnly, until); err != nil {
		return ignore, fmt.Errorf("until is %.40q, not a date as YYYY-MM-DD", until)
	}
	if strings.HasPrefix(ignore.Package, "pkg:") {
		if ignore.purl, err = vex.Parse(ignore.Package); err != nil {
			return ignore, fmt.Errorf("package is not a usable purl: %w", err)
		}
	}
	return ignore, nil
}

// Ends returns the moment from which the finding counts again.
func (i *Ignore) Ends() time.Time { return i.Until.AddDate(0, 0, 1) }

func (i *Ignore) String() string {
	if i.Package == "" {
		return i.ID
	}
	return i.ID + " in " + i.Package
}

// covers reports whether the entry is about a component, or about its source package.
func (i *Ignore) covers(result *match.Result, pkg Package) bool {
	named := i.purl.Built
	if named.Key == "" {
		return i.Package == "" || i.Package == pkg.Name || i.Package == pkg.Source
	}
	a, err := vex.Parse(result.Purl)
	return err == nil && slices.Contains([]string{"", pkg.Release}, i.purl.Install.Release) &&
		(named.Key == a.Built.Key || named.Key == result.Product || named.Key == a.Source.Key) &&
		slices.Contains([]string{"", a.Built.Version, a.Version}, named.Version)
}

// IsIgnored tells a suppressed finding that an Ignore took from one that was cleared.
func IsIgnored(f *match.Finding) bool {
	return !IsCleared(f) && strings.HasPrefix(f.Reason, ignoredPrefix)
}

// IsCleared reports whether a statement says that the component is not, or no longer, affected.
func IsCleared(f *match.Finding) bool { return f.Status == fact.NotAffected || f.Status == fact.Fixed }

// ignoring applies ignores to one answer, and notes which of them it met.
type ignoring struct {
	all  []Ignore
	byID map[string][]*Ignore
	// met are the entries that are about some finding, and lapsed those of them whose finding counts again.
	met, lapsed map[*Ignore]bool
	now         time.Time
}

func newIgnoring(all []Ignore, now time.Time) ignoring {
	g := ignoring{all: all, byID: map[string][]*Ignore{}, met: map[*Ignore]bool{}, lapsed: map[*Ignore]bool{}, now: now}
	for i := range all {
		id := strings.ToUpper(all[i].ID)
		g.byID[id] = append(g.byID[id], &all[i])
	}
	return g
}

func (g ignoring) expired(i *Ignore) bool { return !g.now.Before(i.Ends()) }

func (g ignoring) apply(r *Report, place int) {
	result := &r.Results[place]
	if len(g.all) == 0 || len(result.Findings) == 0 {
		return
	}
	pkg, kept, suppressed := r.Package(place), []match.Finding{}, slices.Clone(result.Suppressed)
	for _, f := range result.Findings {
		switch longest := g.longest(&f, result, pkg); {
		case longest == nil:
			kept = append(kept, f)
		case g.expired(longest):
			kept, g.lapsed[longest] = append(kept, f), true
		default:
			f.Reason = ignoredPrefix + longest.Until.Format(time.DateOnly) + ": " + longest.Reason
			suppressed = append(suppressed, f)
		}
	}
	slices.SortStableFunc(suppressed, func(a, b match.Finding) int { return strings.Compare(a.Vulnerability, b.Vulnerability) })
	result.Findings, result.Suppressed = kept, suppressed
}

// longest returns the entry on a finding that ends last, if there is any.
func (g ignoring) longest(f *match.Finding, result *match.Result, pkg Package) (longest *Ignore) {
	for _, id := range append([]string{f.Vulnerability}, f.Aliases...) {
		for _, ignore := range g.byID[strings.ToUpper(id)] {
			if !ignore.covers(result, pkg) {
				continue
			}
			g.met[ignore] = true
			if longest == nil || ignore.Until.After(longest.Until) {
				longest = ignore
			}
		}
	}
	return longest
}

func (g ignoring) warnings() (warnings []string) {
	for i := range g.all {
		switch ignore := &g.all[i]; {
		case g.lapsed[ignore]:
			warnings = append(warnings, fmt.Sprintf("the ignore of %s expired after %s, so it counts again", ignore, ignore.Until.Format(time.DateOnly)))
		case !g.met[ignore]:
			warnings = append(warnings, fmt.Sprintf("the ignore of %s is unused: it matches no finding", ignore))
		}
	}
	return warnings
}
