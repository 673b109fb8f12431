package app

import (
	"context"
	"errors"
	"time"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/capacity"
	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/stages/connector"
	"github.com/vulnstream/vulnstream/stages/connector/archive"
	"github.com/vulnstream/vulnstream/stages/connector/files"
)

// Load says what files to read, and how.
type Load struct {
	Source string
	Paths  []string
	// Complete says that the paths hold all the records of their scopes.
	Complete       bool
	Rewind         bool
	AcceptRemovals bool
	// Opened, if set, is called once the hub is open.
	Opened func()
	// Reading and Observing, if set, are told the progress of the pass's two halves.
	Reading, Observing func(done, total int64)
}

// Check returns an error if the source or a path does not exist.
func (l Load) Check() error {
	if err := CheckSource(l.Source); err != nil {
		return err
	}
	return archive.Check(l.Paths)
}

// listedRefusals bounds the refusals in a summary.
const listedRefusals = 20

// Summary is what one pass did.
type Summary struct {
	documents.Generation
	// SkippedFiles counts files whose names are not those of the source's format.
	SkippedFiles int              `json:"skippedFiles"`
	Facts        query.FactCounts `json:"facts"`
	// RefusedStatements counts statements refused in the documents that were taken.
	RefusedStatements int `json:"refusedStatements"`
	// Refusals lists the first of the refused records.
	Refusals []Refused `json:"refusals"`
	Seconds  float64   `json:"seconds"`
}

// Refused is a document that could not be read.
type Refused struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

// Ingest opens the hub, makes one pass over files, and returns when facts and linksets are current.
func (h *Hub) Ingest(ctx context.Context, load Load) (Summary, error) {
	start := time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var skipped int
	paths := h.files(load)
	paths.Skipped = func(files int) { skipped = files }
	pass := h.pass(load, paths)
	if h.unborn() { // any other hub may know the files without unpacking them
		pass.Connector = paths.Start(ctx)
	}

	if err := h.Open(ctx); err != nil {
		return Summary{}, err
	}
	if load.Opened != nil {
		load.Opened()
	}
	var result connector.Result
	if err := h.Assist(ctx, func(ctx context.Context, r pipeline.Runner) (err error) {
		result, err = h.Connector(r).Run(ctx, pass)
		return err
	}); err != nil {
		return Summary{}, err
	}
	s, err := h.summarise(ctx, result, start)
	s.SkippedFiles = skipped
	return s, err
}

// summarise adds what the later stages made of a pass that has drained.
func (h *Hub) summarise(ctx context.Context, result connector.Result, start time.Time) (Summary, error) {
	s := Summary{Generation: result.Generation}
	for _, file := range result.Unreadable {
		s.Refusals = append(s.Refusals, Refused(file))
	}
	err := h.Read(ctx, func(snapshot query.Snapshot) (err error) {
		if s.Facts, err = snapshot.FactsOf(ctx, s.ID); err != nil {
			return err
		}
		return s.countRefusals(ctx, snapshot)
	})
	s.Seconds = time.Since(start).Seconds()
	return s, err
}

// countRefusals adds what only normalize could find wrong.
func (s *Summary) countRefusals(ctx context.Context, snapshot query.Snapshot) error {
	var refused []advisories.Listed
	var rows []int64
	if err := advisories.EachRefusal(ctx, snapshot, advisories.RefusalFilter{Generation: s.ID}, func(r advisories.Listed) error {
		if r.Statement != "" {
			s.RefusedStatements++
		} else if !r.Record.Unreadable() {
			refused, rows = append(refused, r), append(rows, r.Row)
		}
		return nil
	}); err != nil {
		return err
	}
	histories, err := documents.Histories(ctx, snapshot, rows)
	for _, r := range refused {
		history := histories[r.Row]
		last := len(history) - 1
		if history[last].Document != r.Document {
			continue // an earlier generation's
		}
		switch effect, _ := record.Consider(history[:last], history[last]); effect {
		case record.New:
			s.Records.New--
		case record.Changed:
			s.Records.Changed--
		default:
			continue
		}
		if s.Records.Refused++; len(s.Refusals) < listedRefusals {
			s.Refusals = append(s.Refusals, Refused{File: r.File, Reason: r.Reason})
		}
	}
	return err
}

func (h *Hub) files(load Load) files.Connector {
	return files.Connector{Source: load.Source, Format: h.Formats.Of(load.Source), Paths: load.Paths, Complete: load.Complete, Progress: load.Reading}
}

func (h *Hub) pass(load Load, paths connector.Connector) connector.Pass {
	return connector.Pass{
		Source: load.Source, Origin: record.File, Format: h.Formats.Of(load.Source), Connector: paths,
		Rewind: load.Rewind, AcceptRemovals: load.AcceptRemovals, Progress: load.Observing,
	}
}

// watch reads the files now and then at every interval, until ctx ends.
func (h *Hub) watch(ctx context.Context, r pipeline.Runner, load Load, every time.Duration) error {
	for {
		pause := every
		switch result, err := h.Connector(r).Run(ctx, h.pass(load, h.files(load))); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, capacity.ErrPaused):
			if err := h.gate.Await(ctx); err != nil {
				return err
			}
			pause = 0
		case err != nil:
			pause = min(every, r.TTL)
			h.Log.Warn("a pass was cut short", "source", load.Source, "error", err)
		default:
			h.Connector(r).Report(result)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
