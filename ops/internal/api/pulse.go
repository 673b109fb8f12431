package api

import (
	"context"
	"time"

	"github.com/vulnstream/vulnstream/ops/internal/dashboard"
	"github.com/vulnstream/vulnstream/projections/query"
)

type pulseInput struct {
	After time.Time `query:"after" doc:"Give only the samples after this time, such as that of the last one you have."`
}

type livePulse struct {
	query.Pulse
	History []dashboard.Sample `json:"history" doc:"Rates and lag every 3 s, for as much of the last hour as this process has run."`
}

func (s *Server) addPulse() {
	route(s, endpoint{
		Route: "GET /pulse", ID: "getPulse", Tag: "State", Summary: "Get lag, workers, sources and capacity cheaply, with the last hour's rates",
		Description: "It counts no large table, so it suits polling, and it answers during a rebuild too.",
	}, func(ctx context.Context, in *pulseInput) (livePulse, error) {
		pulse, err := s.Pulse(ctx)
		return livePulse{pulse, s.history.After(in.After)}, err
	})
}

// samplePulse fills the history until ctx ends. A reading that fails leaves a gap in it.
func (s *Server) samplePulse(ctx context.Context) {
	for ticks := time.Tick(dashboard.Interval); ; {
		reading, cancel := context.WithTimeout(ctx, s.listener.RequestTimeout)
		if pulse, err := query.ReadFlow(reading, s.Pool); err == nil {
			s.history.Add(pulse)
		} else {
			s.Log.Debug("the pulse was not read", "error", err)
		}
		cancel()
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
