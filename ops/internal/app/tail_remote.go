package app

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

// TailRemote is Tail on the hub that client calls, which serves only the public streams.
func TailRemote(ctx context.Context, client hubclient.Client, log hclog.Logger, t Tail, show func(streams.Event) error) error {
	return t.run(ctx, catchUp{client}, log, show)
}

// TailFeed is TailRemote on all of the feed of the client's tenant.
func TailFeed(ctx context.Context, client hubclient.Client, log hclog.Logger, t Tail, show func(streams.Event) error) error {
	feed, err := hubclient.Get[streams.State](ctx, client, "/scans/feed")
	if err != nil {
		return err
	}
	t.Subject = feed.Stream + ".>"
	return t.read(ctx, catchUp{client}, log, []streams.Stream{{Name: feed.Stream}}, t.Subject, show)
}

// catchUp is an eventSource on another hub's API.
type catchUp struct{ hubclient.Client }

func (c catchUp) bounds(ctx context.Context, s streams.Stream) (streams.Bounds, error) {
	state, err := c.Stream(ctx, s.Name)
	return state.Bounds, err
}

func (c catchUp) follow(ctx context.Context, s streams.Stream, at streams.Position, deliver func(streams.Event) error) error {
	for {
		page, err := c.Events(ctx, s.Name, at, "", 20*time.Second)
		if err != nil {
			return err
		}
		for _, e := range page.Events {
			event := streams.Event{Stream: e.Stream, Position: e.Position, Time: e.Time, Subject: e.Subject, Type: e.Type, Version: e.Version, Data: e.Data}
			if err := deliver(event); err != nil {
				return err
			}
		}
		at.Seq = page.Next
	}
}
