package linkset

import "github.com/vulnstream/vulnstream/schema/canonical"

// AddSummary adds the members of a Summary, as canonical.Encode would write them.
func AddSummary(o canonical.Object, s *Summary) canonical.Object {
	o = canonical.AppendTexts(o.Digest("contentHash", s.Hash).Int("factCount", s.Facts).Name("issuers"), s.Issuers)
	c := s.Statuses
	o = canonical.Open(o.Name("statuses")).AnyInt("affected", c.Affected).AnyInt("not_affected", c.NotAffected).
		AnyInt("fixed", c.Fixed).AnyInt("under_investigation", c.UnderInvestigation).AnyInt("unknown", c.Unknown).Close()
	if o = s.Severity.AddTo(o); len(s.Fixes) > 0 {
		o = canonical.AppendList(o.Name("fixes"), s.Fixes, func(f Fix, b []byte) []byte {
			return f.Platform.AddTo(canonical.Open(b).Text("version", f.Version)).Close()
		})
	}
	if len(s.Conflicts) > 0 {
		o = append(o.Name("conflicts"), canonical.Encode(s.Conflicts)...)
	}
	return o
}
