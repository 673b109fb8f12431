package advisories

import (
	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/coverage"
	"github.com/vulnstream/vulnstream/schema/decimal"
	"github.com/vulnstream/vulnstream/schema/product"
)

func (p *packer) metadata(a advisory.Advisory) []byte {
	p.string(string(a.Kind))
	p.strings(a.Vulnerabilities)
	p.strings(a.Aliases)
	p.strings(a.Covers)
	p.flag(a.Withdrawn)
	p.string(a.Summary)
	p.length(len(a.CVSS))
	for _, c := range a.CVSS {
		p.string(c.Vector)
		p.string(c.Score.String())
	}
	p.strings(a.CWEs)
	p.strings(a.References)
	p.length(len(a.Symbols))
	for _, s := range a.Symbols {
		p.string(string(s.Product))
		p.string(s.Path)
		p.strings(s.Names)
	}
	p.time(a.Published)
	p.time(a.Modified)
	return p.finish()
}

// Metadata is the scan target of the column of that name. The advisory's strings share one allocation.
type Metadata advisory.Advisory

// ScanBytes implements pgtype.BytesScanner.
func (a *Metadata) ScanBytes(packed []byte) (err error) {
	u := unpack(packed)
	a.Kind = advisory.Kind(u.string())
	if a.Vulnerabilities = u.strings(); a.Vulnerabilities == nil {
		a.Vulnerabilities = []string{} // as from JSON, which always has this list
	}
	a.Aliases = u.strings()
	a.Covers = u.strings()
	a.Withdrawn = u.flag()
	a.Summary = u.string()
	a.CVSS = makeList[advisory.CVSS](&u)
	for i := range a.CVSS {
		a.CVSS[i].Vector = u.string()
		if score := u.string(); score != "" {
			if a.CVSS[i].Score, err = decimal.Parse(score); err != nil {
				return errDamaged
			}
		}
	}
	a.CWEs = u.strings()
	a.References = u.strings()
	a.Symbols = makeList[advisory.Symbols](&u)
	for i := range a.Symbols {
		a.Symbols[i] = advisory.Symbols{Product: product.Key(u.string()), Path: u.string(), Names: u.strings()}
	}
	a.Published = u.time()
	a.Modified = u.time()
	return u.finish()
}

func (p *packer) areas(areas []coverage.Area) []byte {
	p.length(len(areas))
	for _, a := range areas {
		p.string(a.Ecosystem)
		p.string(a.Release)
		p.string(a.Stream)
		p.string(string(a.Depth))
	}
	return p.finish()
}

// Areas is the scan target of a record's coverage column.
type Areas []coverage.Area

// ScanBytes implements pgtype.BytesScanner.
func (a *Areas) ScanBytes(packed []byte) error {
	u := unpack(packed)
	*a = makeList[coverage.Area](&u)
	for i := range *a {
		(*a)[i] = coverage.Area{Ecosystem: u.string(), Release: u.string(), Stream: u.string(), Depth: coverage.Depth(u.string())}
	}
	return u.finish()
}
