package subscriber

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
)

// Filter picks events. Every field that is set must hold, and a list holds if
// any of its items does. The checkpoint moves over the other events too.
type Filter struct {
	// Subject may have NATS wildcards. It picks a purl type: "vuln.facts.npm.>".
	Subject string
	// Types are constants of package event or, for a tenant's feed, of package scan.
	Types []string
	// Products are purls, whose versions are ignored. A deb or apk names its
	// source package. Events that are on no product pass.
	Products []string
	// Vulnerabilities are the ids that facts are filed under: the CVE, if there
	// is one. An advisory also passes by an alias or an id that it covers, a finding by any id
	// that leads to it, and other events always.
	Vulnerabilities []string
}

// sieve is a filter that has been checked. An empty set lets everything through.
type sieve struct {
	// tenant is set for a tenant's feed.
	tenant          scan.Tenant
	subject         string
	types           []string
	products        map[product.Key]bool
	vulnerabilities map[string]bool
}

func (f Filter) compile(stream streams.Stream) (s sieve, err error) {
	s = sieve{tenant: tenantOf(stream), types: f.Types, products: map[product.Key]bool{}, vulnerabilities: map[string]bool{}}
	for _, name := range f.Types {
		if decode, _ := s.decoder(name); decode == nil {
			return s, fmt.Errorf("%.200q is not a type of event of %s", name, stream.Name)
		}
	}
	for _, purl := range f.Products {
		component, err := product.Parse(purl)
		if err != nil {
			return s, fmt.Errorf("filter on %.200q: %w", purl, err)
		}
		s.products[component.Key] = true
		if component.Source.Key != "" {
			s.products[component.Source.Key] = true
		}
	}
	for _, id := range f.Vulnerabilities {
		s.vulnerabilities[strings.ToUpper(strings.TrimSpace(id))] = true
	}
	s.subject, err = stream.Pattern(f.Subject)
	return s, err
}

// decoder returns that of a type, with the version that it reads, or nil.
func (s sieve) decoder(eventType string) (decode func(*Event) error, version int) {
	if s.tenant != "" {
		return feedDecoders[eventType], scan.VersionOf(eventType)
	}
	return decoders[eventType], event.Version
}

// sift decodes the events that pass. One of a known type that cannot be read, or fails its checks, is
// an error, since skipping it would leave the copy wrong for good.
func (s sieve) sift(envelopes []streams.Envelope) (b Batch, err error) {
	for _, envelope := range envelopes {
		switch decode, version := s.decoder(envelope.Type); {
		case !streams.Overlap(s.subject, envelope.Subject):
		case decode == nil || envelope.Version != version:
			b.Skipped++
		case len(s.types) == 0 || slices.Contains(s.types, envelope.Type):
			e := Event{Envelope: envelope}
			if err := decode(&e); err != nil {
				return b, err
			}
			if err := e.verify(s.tenant); err != nil {
				return b, err
			}
			if s.passes(e) {
				b.Events = append(b.Events, e)
			}
		}
	}
	return b, nil
}

func (s sieve) passes(e Event) bool {
	switch {
	case e.Fact != nil:
		return s.hasProduct(e.Fact.Product) && s.hasVulnerability(e.Fact.Vulnerability)
	case e.Consensus != nil:
		return s.hasProduct(e.Consensus.Product) && s.hasVulnerability(e.Consensus.Vulnerability)
	case e.Exploit != nil:
		return s.hasVulnerability(e.Exploit.Vulnerability)
	case e.Finding != nil:
		return s.hasFinding(&e.Finding.Finding) || e.Finding.Previous != nil && s.hasFinding(e.Finding.Previous)
	case e.Advisory != nil:
		a := e.Advisory
		return a.Truncated || slices.ContainsFunc(slices.Concat([]string{a.Record.ID}, a.Vulnerabilities, a.Aliases, a.Covers), s.hasVulnerability)
	}
	return true
}

func (s sieve) hasFinding(f *scan.Finding) bool {
	return s.hasProduct(f.Product) && (len(s.vulnerabilities) == 0 || slices.ContainsFunc(f.Names(), s.hasVulnerability))
}

func (s sieve) hasProduct(key product.Key) bool { return len(s.products) == 0 || s.products[key] }

func (s sieve) hasVulnerability(id string) bool {
	return len(s.vulnerabilities) == 0 || s.vulnerabilities[strings.ToUpper(id)]
}
