package event

import (
	"bytes"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/linkset"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/record"
)

// AppendFact appends f as canonical.Encode would write it.
func AppendFact(b []byte, f *Fact) []byte {
	o := fact.AddStatement(canonical.Open(b), &f.Statement).Text("issueKey", f.IssueKey).Digest("revision", f.Revision)
	if f.Previous != nil {
		o = append(o.Name("previous"), canonical.Encode(*f.Previous)...)
	}
	if o = o.AnyText("cause", string(f.Cause)); len(f.Successors) > 0 {
		o = canonical.AppendList(o.Name("successors"), f.Successors, canonical.Digest.AppendJSON)
	}
	return o.Close()
}

// IssueOf returns the issue of an encoded Fact. It reads no further than it must.
func IssueOf(data []byte) (fact.Issue, error) {
	if key, rest, ok := cutText(data, `{"product":"`); ok {
		if vulnerability, _, ok := cutText(rest, `,"vulnerabilityId":"`); ok {
			return fact.Issue{Vulnerability: string(vulnerability), Product: product.Key(key)}, nil
		}
	}
	return canonical.Decode[fact.Issue](data)
}

// cutText returns the string that follows the opening, unless it has an escape.
func cutText(data []byte, opening string) (value, rest []byte, ok bool) {
	if data, ok = bytes.CutPrefix(data, []byte(opening)); ok {
		value, rest, ok = bytes.Cut(data, []byte(`"`))
	}
	return value, rest, ok && bytes.IndexByte(value, '\\') < 0
}

// AppendConsensus appends c as canonical.Encode would write it.
func AppendConsensus(b []byte, c *Consensus) []byte {
	o := fact.AddIssue(canonical.Open(b).Text("issueKey", c.IssueKey), c.Issue)
	o = appendSummary(o.Name("before"), c.Before)
	o = appendSummary(o.Name("after"), c.After)
	if o = canonical.AppendList(o.Name("records"), c.Records, record.Ref.AppendJSON); c.Truncated {
		o = append(o.Name("truncated"), "true"...)
	}
	return o.Close()
}

func appendSummary(b []byte, s *linkset.Summary) []byte {
	if s == nil {
		return append(b, "null"...)
	}
	return linkset.AddSummary(canonical.Open(b), s).Close()
}
