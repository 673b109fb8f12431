package fact

import (
	"github.com/vulnstream/vulnstream/schema/canonical"
)

// These write what canonical.Encode would. A new field must be added here too.

func (s *Subject) addTo(o canonical.Object) canonical.Object {
	o = o.Text("product", string(s.Product)).Text("vulnerabilityId", s.Vulnerability).Text("issuer", s.Issuer)
	a := &s.Applicability
	o = canonical.Open(o.Name("applicability")).AnyText("scheme", string(a.Scheme)).
		AnyText("introduced", a.Introduced).AnyText("introducedExclusive", a.IntroducedExclusive).
		AnyText("fixed", a.Fixed).AnyText("lastAffected", a.LastAffected)
	if len(a.Versions) > 0 {
		o = canonical.AppendTexts(o.Name("versions"), a.Versions)
	}
	if o = a.Platform.AddTo(o); len(a.Conditions) > 0 {
		b := append(o.Name("conditions"), '[') // AppendList would move the buffer to the heap
		for _, c := range a.Conditions {
			b = append(canonical.Open(b).Text("kind", string(c.Kind)).Text("value", c.Value).Close(), ',')
		}
		o = append(b[:len(b)-1], ']') //nolint:gocritic // b is a view of o
	}
	return o.Close()
}

// AddTo adds the member "platform", unless p is everywhere.
func (p Platform) AddTo(o canonical.Object) canonical.Object {
	if p == (Platform{}) {
		return o
	}
	return canonical.Open(o.Name("platform")).Text("release", p.Release).AnyText("stream", p.Stream).Close()
}

func (v *Value) addTo(o canonical.Object) canonical.Object {
	o = v.Severity.AddTo(o.Text("status", string(v.Status)).AnyText("justification", v.Justification))
	if !v.Stated.IsZero() {
		o = append(o.Name("stated"), canonical.Encode(v.Stated)...)
	}
	return o
}

// AddFact adds the members of a Fact.
func AddFact(o canonical.Object, f *Fact) canonical.Object { return f.Value.addTo(f.Subject.addTo(o)) }

// AddStatement adds the members of a Statement.
func AddStatement(o canonical.Object, s *Statement) canonical.Object {
	return canonical.Object(s.Record.AppendJSON(AddFact(o, &s.Fact).Digest("factId", s.ID).Name("record"))).Digest("document", s.Document)
}

// AddIssue adds the members of an Issue.
func AddIssue(o canonical.Object, i Issue) canonical.Object {
	return o.Text("vulnerabilityId", i.Vulnerability).Text("product", string(i.Product))
}
