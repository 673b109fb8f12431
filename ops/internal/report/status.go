package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/vulnstream/vulnstream/pipeline/capacity"
	"github.com/vulnstream/vulnstream/pipeline/relay"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/streams"
)

// Status writes the hub's state.
func Status(p *Page, s query.Status) {
	state := "Ready"
	if s.Rebuilding {
		state = "Rebuilding"
	} else if !s.Ready {
		state = "Not ready (no completed ingest has been projected)"
	}
	t := s.Totals
	p.Linef("%s: %s and %s from %s.", state, Count(t.Facts, "fact"), Count(t.Linksets, "linkset"), Count(t.Documents, "document"))
	lastRebuild(p, s)
	paused(p, s.Capacity)

	sources(p, s.Sources)
	flow(p, s)
	findingsStage(p, s)
	consumers(p, s.Consumers)
	budgets(p, s.Capacity)
	if !s.Corpus.Manifest.IsZero() {
		p.Row()
		p.Linef("Corpus %s, %s, published %s.", s.Corpus.Manifest, Count(s.Corpus.Facts, "fact"), s.Corpus.Published.Format(time.RFC3339))
	}
}

func paused(p *Page, gate capacity.State) {
	if gate.Closed {
		p.Linef("Intake is paused: %s. To go on, %s.", gate.Reason, gate.Remedy)
	}
}

// flow writes the stages and the streams.
func flow(p *Page, s query.Status) {
	workers := func(job string) string {
		var names []string
		for _, w := range s.Workers {
			if w.Job == job && len(w.Partitions) > 0 {
				names = append(names, fmt.Sprintf("%s (%d)", w.Process, len(w.Partitions)))
			}
		}
		return cmp.Or(strings.Join(names, ", "), "none")
	}
	p.Row()
	p.Row("STAGE", "READS", "LAG", "BEHIND", "WORKERS (PARTITIONS)")
	for _, stage := range s.Stages {
		p.Row(stage.Stage, stage.Stream, number(stage.LagEvents), fmt.Sprintf("%.1f s", stage.LagSeconds), workers(stage.Stage))
	}
	p.Row()
	p.Row("STREAM", "EPOCH", "HEAD", "UNRELAYED", "RELAY")
	for _, stream := range s.Streams {
		unrelayed := "unknown"
		if stream.Unrelayed != nil {
			unrelayed = number(*stream.Unrelayed)
		}
		p.Row(stream.Stream, stream.Head.Epoch, number(stream.Head.Seq), unrelayed,
			strings.TrimSuffix(workers(relay.Job(streams.Stream{Name: stream.Stream})), " (1)"))
	}
}

func findingsStage(p *Page, status query.Status) {
	s := status.Findings
	if s == nil {
		if status.FindingsUnknown {
			p.Row()
			p.Linef("The findings stage is unknown, since the tenants' database could not be read.")
		}
		return
	}
	p.Row()
	p.Linef("The findings stage has %s for %s.", Count(s.Workers, "worker"), Count(s.Images, "image"))
	for _, input := range s.Inputs {
		lag := "not yet followed in this epoch"
		if input.Lag != nil {
			lag = Count(*input.Lag, "event") + " to go"
		}
		p.Row(input.Stream, lag)
	}
	p.Row("tenants' feeds", fmt.Sprintf("%s to go, %.1f s behind; %s skipped, %s refused", Count(s.Unread, "event"), s.UnreadSeconds, number(s.Skipped), number(s.Refused)))
	p.Row("images", fmt.Sprintf("%s due, %.1f s behind; %s with a problem", Count(s.Due, "evaluation"), s.DueSeconds, number(s.Problems)))
}

func consumers(p *Page, all []streams.Consumer) {
	if len(all) > 0 {
		p.Row()
		p.Row("CONSUMER", "HOLDER", "READS", "AT", "LAG", "BEHIND", "EXPIRES")
	}
	for _, c := range all {
		at := number(c.Seq)
		if c.Outdated {
			at = "must reset"
		}
		p.Row(c.Name, c.Holder, c.Stream, at, number(c.LagEvents), fmt.Sprintf("%.1f s", c.LagSeconds), moment(c.Expires))
	}
}

func lastRebuild(p *Page, s query.Status) {
	switch r := s.Rebuild; {
	case s.Rebuilding:
		p.Linef("The rebuild began at %s, and has reached %s of %s.", moment(r.Started), number(s.Totals.Derived), Count(s.Totals.Records, "record"))
	case r.Comparable() && r.Before != r.After:
		p.Linef("The rebuild of %s changed the digest from %s to %s.", moment(r.Started), r.Before.Digest, r.After.Digest)
	case r.Comparable():
		p.Linef("The rebuild of %s left the digest unchanged.", moment(r.Started))
	}
}

func sources(p *Page, all []query.SourceStatus) {
	if len(all) > 0 {
		p.Row()
		p.Row("SOURCE", "HEALTH", "RECORDS", "REFUSALS", "LAST COMPLETED", "NEXT RUN")
	}
	for _, s := range all {
		p.Row(s.Source, string(s.Health), number(s.Records), number(s.Refusals), when(s.LastCompleted), when(s.NextRun))
	}
	for _, s := range all {
		troubles(p, s)
	}
}

func troubles(p *Page, s query.SourceStatus) {
	if s.LastError != "" {
		p.Linef("%s: %s", s.Source, s.LastError)
	}
	if g := s.LastGeneration; g.Guarded && g.Origin == record.Connector {
		p.Linef("%s removed nothing: %s. To accept: vulnstream sync %[1]s --accept-removals", s.Source, s.Withheld)
	} else if s.Withheld != "" {
		p.Linef("%s removed nothing: %s", s.Source, s.Withheld)
	}
}

func when(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return moment(t)
}
