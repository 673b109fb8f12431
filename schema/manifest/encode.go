package manifest

import (
	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/linkset"
)

// AppendJSON appends l as canonical.Encode would write it.
func (l *Linkset) AppendJSON(b []byte) []byte {
	o := canonical.Open(b).Text("product", string(l.Product)).Text("vulnerabilityId", l.Vulnerability).Text("issueKey", l.IssueKey)
	o = linkset.AddSummary(canonical.Open(o.Name("summary")), &l.Summary).Close()
	o = canonical.AppendList(o.Name("facts"), l.Facts, func(r Revision, b []byte) []byte {
		return canonical.Open(b).Digest("factId", r.ID).Digest("revision", r.Revision).Close()
	})
	return o.Close()
}

// AppendJSON appends a as canonical.Encode would write it.
func (a *Advisory) AppendJSON(b []byte) []byte {
	o := canonical.Object(a.Record.AppendJSON(canonical.Open(b).Name("record")))
	return advisory.AddAdvisory(o.Digest("document", a.Document), &a.Advisory).Close()
}
