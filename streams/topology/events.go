package topology

import (
	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/linkset"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/streams"
)

// Observed returns the event of Raw for records of one partition, whose documents have so many bytes.
func (n Partitions) Observed(data event.Observations, documentBytes int) streams.Event {
	e := n.route(Raw, "records", data.Records[0].Record.String(), event.RecordsObserved, canonical.Encode(data))
	e.Weight = documentBytes
	return e
}

// Normalized returns the event of Claims for records of one partition, whose claims have so many bytes.
func (n Partitions) Normalized(data event.Normalizations, claimBytes int) streams.Event {
	e := n.route(Claims, "records", data.Records[0].Record.String(), event.RecordsNormalized, canonical.Encode(data))
	e.Weight = claimBytes
	return e
}

// Fact returns the event of Facts: a tombstone if data has a cause.
func (n Partitions) Fact(data event.Fact) streams.Event { return n.FactIn(nil, &data) }

// FactIn is Fact with the event's data appended to a buffer.
func (n Partitions) FactIn(buffer []byte, data *event.Fact) streams.Event {
	eventType := event.FactUpserted
	if data.Cause != "" {
		eventType = event.FactTombstoned
	}
	e := n.route(Facts, data.Product.Type(), data.Vulnerability, eventType, event.AppendFact(buffer, data))
	e.About = data.Vulnerability
	return e
}

// Consensus returns the event of Consensus, cut to fit if it must be.
func (n Partitions) Consensus(data event.Consensus) streams.Event { return n.ConsensusIn(nil, data) }

// ConsensusIn is Consensus with the event's data appended to a buffer.
func (n Partitions) ConsensusIn(buffer []byte, data event.Consensus) streams.Event {
	encoded := event.AppendConsensus(buffer, &data)
	for len(encoded) > streams.MaxEventBytes {
		data.Before, data.After, data.Records = halved(data.Before), halved(data.After), half(data.Records)
		data.Truncated = true
		encoded = event.AppendConsensus(buffer, &data)
	}
	e := n.route(Consensus, data.Product.Type(), data.Vulnerability, event.ConsensusChanged, encoded)
	e.About = data.Vulnerability
	return e
}

// Advisory returns the event of Advisories, cut to fit if it must be.
func (n Partitions) Advisory(data event.Advisory) streams.Event {
	data.References, data.Symbols = nil, nil
	about := data.Record.ID
	if len(data.Vulnerabilities) > 0 {
		about = data.Vulnerabilities[0]
	}
	encoded := fitted(data, func(data *event.Advisory) {
		data.Content = advisory.Content{
			Kind: data.Kind, Withdrawn: data.Withdrawn, Summary: text.Line(data.Summary),
			Vulnerabilities: half(data.Vulnerabilities), Aliases: half(data.Aliases), Covers: half(data.Covers),
			CVSS: half(data.CVSS), CWEs: half(data.CWEs),
		}
		data.Products, data.Truncated = half(data.Products), true
	})
	e := n.route(Advisories, string(data.Kind), about, event.AdvisoryChanged, encoded)
	e.About = about
	return e
}

// Exploit returns the event of Advisories on exploitation.
func (n Partitions) Exploit(data event.Exploit) streams.Event {
	encoded := fitted(data, func(data *event.Exploit) {
		data.Before.Evidence, data.After.Evidence = half(data.Before.Evidence), half(data.After.Evidence)
	})
	e := n.route(Advisories, "exploit", data.Vulnerability, event.ExploitChanged, encoded)
	e.About = data.Vulnerability
	return e
}

// CorpusCompleted returns the event of Corpus.
func CorpusCompleted(data event.Corpus) streams.Event {
	return streams.Event{
		Subject: Corpus.Subject + ".completed", Type: event.CorpusCompleted, Version: event.Version,
		About: data.Manifest.String(), Data: canonical.Encode(data),
	}
}

// fitted encodes data, shrinking it until it fits in an event.
func fitted[T any](data T, shrink func(*T)) []byte {
	for {
		if encoded := canonical.Encode(data); len(encoded) <= streams.MaxEventBytes {
			return encoded
		}
		shrink(&data)
	}
}

func halved(s *linkset.Summary) *linkset.Summary {
	if s == nil {
		return nil
	}
	cut := *s
	cut.Issuers, cut.Fixes, cut.Conflicts = half(s.Issuers), half(s.Fixes), half(s.Conflicts)
	return &cut
}

func half[T any](list []T) []T { return list[:len(list)/2] }
