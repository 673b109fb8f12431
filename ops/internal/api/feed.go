package api

import (
	"context"
	"net/http"

	"github.com/vulnstream/vulnstream/pipeline/consumers"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/projections/tokens"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/topology"
)

const listFeedEvents = "listFeedEvents"

type snapshotQuery struct {
	Paging
	WithinBytes
}

type feedRegistration struct {
	ConsumerName
	Body streams.Position
}

func onFeed(e endpoint) endpoint {
	e.Scope, e.Tag = tokens.ScanFeed, "Scan feed"
	return e
}

func (s *Server) addFeed() {
	badPosition := []int{http.StatusConflict, http.StatusGone}

	routeDesk(s, onFeed(endpoint{Route: "GET /scans/feed", ID: "getFeed", Summary: "Get your feed's epoch, head and retention horizon"}),
		func(ctx context.Context, d scans.Desk, _ *struct{}) (streams.State, error) { return d.Feed(ctx) })

	watch := &headWatch{db: s.Scans.Pool}
	routeHuma(s, onFeed(endpoint{
		Route: "GET /scans/feed/events", ID: listFeedEvents, Waits: true, Gives: jsonOf[streams.Page](s), Errors: badPosition,
		Summary: "Get your events after a position", Description: pagesHaveNoGaps,
	}), func(ctx context.Context, in *AfterPosition) (*raw, error) {
		d := s.desk(ctx)
		return s.catchUp(ctx, listFeedEvents, topology.Feed(d.Tenant), watch, *in, func(ctx context.Context, request outbox.Request) (streams.Page, error) {
			page, err := d.Events(ctx, request)
			return page, hubclient.FeedProblem(err)
		})
	})

	routeHuma(s, onFeed(endpoint{
		Route: "GET /scans/feed/snapshot", ID: "getFeedSnapshot", Gives: jsonOf[streams.Snapshot](s), Errors: badPosition,
		Summary:     "Get your current scans and open findings, as events",
		Description: "Apply every page, and then read the events after from. After a 409 or a 410, start again with no cursor.",
	}), s.snapshot)

	s.addFeedConsumers()
}

func (s *Server) snapshot(ctx context.Context, in *snapshotQuery) (*raw, error) {
	last, err := after[scans.Bookmark](in.Paging)
	if err == nil {
		err = plain("the cursor", last.Target)
	}
	if err != nil {
		return nil, err
	}
	page, next, err := s.desk(ctx).Snapshot(ctx, last, in.Limit, in.MaxBytes)
	if err != nil {
		return nil, hubclient.FeedProblem(err)
	}
	if next != nil {
		page.NextCursor = cursorAt(next)
	}
	return &raw{ContentType: jsonType, Body: append(canonical.Encode(page), '\n')}, nil
}

func (s *Server) addFeedConsumers() {
	const own = " /scans/feed/consumers/{name}"
	notFound := []int{http.StatusNotFound}
	key := func(ctx context.Context, in ConsumerName) consumers.Key {
		return consumers.Key{Stream: caller(ctx).Tenant.Stream(), Name: in.Name}
	}

	route(s, onFeed(endpoint{
		Route: "PUT" + own, ID: "registerFeedConsumer", MaxBody: 1 << 10, Errors: []int{http.StatusConflict, http.StatusGone},
		Summary: "Register a consumer's position on your feed, or renew it", Description: registerOnlyStored,
	}), func(ctx context.Context, in *feedRegistration) (streams.Consumer, error) {
		c, err := consumers.RegisterApart(ctx, s.Scans.Pool, key(ctx, in.ConsumerName), caller(ctx).Name, in.Body)
		return c, consumerProblem(hubclient.FeedProblem(err))
	})
	route(s, onFeed(endpoint{Route: "GET" + own, ID: "getFeedConsumer", Errors: notFound, Summary: "Get your registration"}),
		func(ctx context.Context, in *ConsumerName) (streams.Consumer, error) {
			c, err := consumers.Get(ctx, s.Scans.Pool, key(ctx, *in), caller(ctx).Name)
			return c, consumerProblem(err)
		})
	routeHuma(s, onFeed(endpoint{Route: "DELETE" + own, ID: "releaseFeedConsumer", Errors: notFound, Summary: "Release your registration"}),
		func(ctx context.Context, in *ConsumerName) (*struct{}, error) {
			return nil, consumerProblem(consumers.Release(ctx, s.Scans.Pool, key(ctx, *in), caller(ctx).Name))
		})
}
