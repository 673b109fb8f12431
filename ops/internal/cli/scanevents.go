package cli

import (
	"context"
	"errors"

	"github.com/vulnstream/vulnstream/ops/internal/app"
	"github.com/vulnstream/vulnstream/ops/internal/report"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

type scanEventsCommand struct {
	remotely
	tailFlags
}

func (c scanEventsCommand) Run(ctx context.Context, s *session) error {
	err := s.scans(ctx, func(ctx context.Context, hub hubclient.Client) error {
		if !s.isRemote() && !c.Follow {
			if err := s.hub.AwaitUnattendedScans(ctx); err != nil {
				return err
			}
		}
		return c.print(s, report.FeedEvent, func(t app.Tail, show func(streams.Event) error) error {
			return app.TailFeed(ctx, hub, s.hub.Log, t, show)
		})
	})
	if c.Follow && errors.Is(ctx.Err(), context.Canceled) {
		return nil // being stopped is how following ends
	}
	return err
}
