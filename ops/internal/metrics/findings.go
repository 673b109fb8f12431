package metrics

import (
	"context"

	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/streams"
)

var (
	findingsWorkers       = describe("findings_workers", "Live workers of the findings stage.")
	findingsImages        = describe("findings_images", "Images and projects that have a current scan.")
	findingsFollowing     = describe("findings_following", "Whether the stage has followed the stream in its present epoch.", "stream")
	findingsLagEvents     = describe("findings_lag_events", "Events of the hub that findings do not yet reflect. Absent unless it is following.", "stream")
	findingsUnreadEvents  = describe("findings_unread_events", "Events of tenants' feeds that the stage has yet to read.")
	findingsUnreadSeconds = describe("findings_unread_seconds", "Age of the oldest of those events.")
	findingsDue           = describe("findings_due_evaluations", "Images whose whole evaluation is due.")
	findingsDueSeconds    = describe("findings_due_seconds", "How long the oldest of those has been due.")
	findingsProblems      = describe("findings_problem_images", "Images that could not be evaluated.")
	findingsSkipped       = describe("findings_skipped_events", "Feed events of an unknown type or version, so far.")
	findingsRefused       = describe("findings_refused_events", "Feed events that failed their checks, so far.")
)

// findingsState is nil if there is no tenant.
type findingsState = *watched.Status

func (p Process) readHeads(ctx context.Context) ([]streams.State, error) {
	if p.Pool == nil {
		return scans.Heads(ctx, p.Hub)
	}
	return scans.HeadsIn(ctx, p.Pool)
}

func (w *started) readFindings(ctx context.Context) (findingsState, error) {
	heads, _ := w.heads.get(ctx) // without them there is no lag, and server_up says why
	return scans.Status(ctx, w.Scans, heads)
}

func (g gauges) findings(w *started) {
	s, err := w.findings.get(w.running)
	if g.flag(serverUp, err == nil, "scans-postgres"); s == nil {
		return
	}
	for _, input := range s.Inputs {
		if g.flag(findingsFollowing, input.Lag != nil, input.Stream); input.Lag != nil {
			g.set(findingsLagEvents, float64(*input.Lag), input.Stream)
		}
	}
	g.set(findingsWorkers, float64(s.Workers))
	g.set(findingsImages, float64(s.Images))
	g.set(findingsUnreadEvents, float64(s.Unread))
	g.set(findingsUnreadSeconds, s.UnreadSeconds)
	g.set(findingsDue, float64(s.Due))
	g.set(findingsDueSeconds, s.DueSeconds)
	g.set(findingsProblems, float64(s.Problems))
	g.set(findingsSkipped, float64(s.Skipped))
	g.set(findingsRefused, float64(s.Refused))
}
