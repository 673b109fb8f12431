package cli

import (
	"context"
	"errors"

	"github.com/vulnstream/vulnstream/ops/internal/app"
	"github.com/vulnstream/vulnstream/ops/internal/report"
	"github.com/vulnstream/vulnstream/streams"
)

type tailCommand struct {
	remotely
	Subject string `arg:"" optional:"" help:"Only this subject, such as 'vuln.facts.npm.>' (default: every public stream)."`
	tailFlags
}

// tailFlags say which of a stream's events to print.
type tailFlags struct {
	From   uint64 `placeholder:"SEQ" help:"Start at this position of a stream, not with new events."`
	Follow bool   `negatable:"" default:"true" help:"Wait for new events."`
	Count  uint   `short:"n" placeholder:"N" help:"Stop after N events."`
}

var errEnough = errors.New("enough events were printed")

func (c tailCommand) Run(ctx context.Context, s *session) error {
	return c.print(s, report.Event, func(t app.Tail, show func(streams.Event) error) error {
		if t.Subject = c.Subject; s.isRemote() {
			return app.TailRemote(ctx, s.server, s.hub.Log, t, show)
		}
		return s.hub.Tail(ctx, t, show)
	})
}

func (c tailFlags) print(s *session, asText func(*report.Page, streams.Envelope), read func(app.Tail, func(streams.Event) error) error) error {
	tail := app.Tail{From: c.From, Follow: c.Follow}
	if !c.Follow {
		tail.From = max(c.From, 1)
	}
	var printed uint
	show := func(e streams.Event) error {
		if c.Count > 0 && printed == c.Count {
			return errEnough
		}
		if err := emit(s, e.Envelope(), asText); err != nil {
			return err
		}
		if printed++; printed == c.Count {
			return errEnough
		}
		return nil
	}
	err := read(tail, show)
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
