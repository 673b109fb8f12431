package advisory

import (
	"time"

	"github.com/vulnstream/vulnstream/schema/canonical"
)

// These write what canonical.Encode would. A new field must be added here too.

// AddContent adds the members of a Content.
func AddContent(o canonical.Object, c *Content) canonical.Object {
	o = canonical.AppendTexts(o.Text("kind", string(c.Kind)).Name("vulnerabilityIds"), c.Vulnerabilities)
	if o = anyTexts(anyTexts(o, "aliases", c.Aliases), "covers", c.Covers); c.Withdrawn {
		o = append(o.Name("withdrawn"), "true"...)
	}
	if o = o.AnyText("summary", c.Summary); len(c.CVSS) > 0 {
		o = canonical.AppendList(o.Name("cvss"), c.CVSS, CVSS.appendJSON)
	}
	if o = anyTexts(anyTexts(o, "cwes", c.CWEs), "references", c.References); len(c.Symbols) > 0 {
		o = canonical.AppendList(o.Name("symbols"), c.Symbols, Symbols.appendJSON)
	}
	return o
}

// AddAdvisory adds the members of an Advisory.
func AddAdvisory(o canonical.Object, a *Advisory) canonical.Object {
	return anyTime(anyTime(AddContent(o, &a.Content), "published", a.Published), "modified", a.Modified)
}

func (c CVSS) appendJSON(b []byte) []byte {
	o := canonical.Open(b).Text("vector", c.Vector)
	if !c.Score.IsZero() {
		o = append(o.Name("score"), c.Score.String()...)
	}
	return o.Close()
}

func (s Symbols) appendJSON(b []byte) []byte {
	return anyTexts(canonical.Open(b).Text("product", string(s.Product)).AnyText("path", s.Path), "names", s.Names).Close()
}

func anyTexts(o canonical.Object, name string, values []string) canonical.Object {
	if len(values) == 0 {
		return o
	}
	return canonical.AppendTexts(o.Name(name), values)
}

func anyTime(o canonical.Object, name string, t time.Time) canonical.Object {
	if t.IsZero() {
		return o
	}
	return append(t.AppendFormat(append(o.Name(name), '"'), time.RFC3339Nano), '"')
}
