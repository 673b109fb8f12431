package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/streams"
)

// FeedEvent writes an event of a tenant's feed on one line.
func FeedEvent(p *Page, e streams.Envelope) {
	var gist string
	switch e.Type {
	case scan.TypeCompleted:
		gist = describeOwn(e, func(c scan.Completed) string { return c.Name() + ": " + Count(c.Components.Total, "component") })
	case scan.TypeDeleted:
		gist = describeOwn(e, scan.Deleted.Name)
	case scan.TypePolicyChanged:
		gist = describeOwn(e, func(c scan.PolicyChanged) string { return "revision " + number(c.Revision) })
	case scan.TypeFindingOpened, scan.TypeFindingChanged, scan.TypeFindingResolved:
		gist = describeOwn(e, findingGist)
	}
	p.Linef("%s #%d %s  %s", moment(e.Time), e.Seq, e.Type, cmp.Or(gist, text.Clip(string(e.Data), 200)))
}

func describeOwn[T any](e streams.Envelope, gist func(T) string) string {
	data, err := canonical.Decode[T](e.Data)
	if err != nil || e.Version != scan.VersionOf(e.Type) {
		return ""
	}
	return gist(data)
}

func findingGist(e scan.FindingEvent) string {
	f := e.Finding
	words := []string{rating(f.Severity), "fix: " + cmp.Or(f.FixedVersion, "none")}
	if f.KEV {
		words = append(words, "KEV")
	}
	for _, change := range e.Changes {
		words = append(words, string(change)+" changed")
	}
	if e.Outcome.Resolution != "" {
		words = []string{string(e.Outcome.Resolution)}
	}
	return fmt.Sprintf("%s: %s in %s, %s (%s)", e.Name(), f.Vulnerability, scan.Unqualified(f.Purl), strings.Join(words, ", "), e.Cause.Kind)
}
