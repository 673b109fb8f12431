package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/vulnstream/vulnstream/pipeline/consumers"
	"github.com/vulnstream/vulnstream/projections/tokens"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

// OnConsumer is exported for the same reason as OnStream.
type OnConsumer struct {
	OnStream
	ConsumerName
}

// ConsumerName is exported for the same reason as OnStream.
type ConsumerName struct {
	Name string `path:"name" doc:"Up to 64 letters, digits, dots, dashes and underscores."`
}

const registerOnlyStored = "The registration belongs to the token's name. Send only a position whose effects are stored."

func (in OnConsumer) key() (consumers.Key, error) {
	stream, err := in.find()
	return consumers.Key{Stream: stream.Name, Name: in.Name}, err
}

type registration struct {
	OnConsumer
	Body streams.Position
}

type consumerList struct {
	Consumers []streams.Consumer `json:"consumers"`
}

func (s *Server) addConsumers() {
	const own = " /streams/{stream}/consumers/{name}"
	notFound := []int{http.StatusNotFound}

	route(s, endpoint{
		Route: "PUT" + own, ID: "registerConsumer", Tag: eventsTag, Writes: true, MaxBody: 1 << 10,
		Errors:      []int{http.StatusNotFound, http.StatusConflict, http.StatusGone},
		Summary:     "Register a consumer's position, or renew it",
		Description: registerOnlyStored,
	}, func(ctx context.Context, in *registration) (c streams.Consumer, err error) {
		key, err := in.key()
		if err == nil {
			c, err = consumers.Register(ctx, s.Pool, key, caller(ctx).Name, in.Body)
		}
		return c, consumerProblem(err)
	})

	route(s, endpoint{Route: "GET" + own, ID: "getConsumer", Tag: eventsTag, Writes: true, Errors: notFound, Summary: "Get your registration"},
		func(ctx context.Context, in *OnConsumer) (c streams.Consumer, err error) {
			key, err := in.key()
			if err == nil {
				c, err = consumers.Get(ctx, s.Pool, key, holder(ctx))
			}
			return c, consumerProblem(err)
		})

	release := func(ctx context.Context, in *OnConsumer) (*struct{}, error) {
		key, err := in.key()
		if err == nil {
			err = consumers.Release(ctx, s.Pool, key, holder(ctx))
		}
		return nil, consumerProblem(err)
	}
	routeHuma(s, endpoint{
		Route: "DELETE" + own, ID: "releaseConsumer", Tag: eventsTag, Writes: true, Errors: notFound, Summary: "Release your registration",
	}, release)
	routeHuma(s, endpoint{
		Route: "DELETE /consumers/{stream}/{name}", ID: "releaseAnyConsumer", Tag: eventsTag, Scope: tokens.Operate, Errors: notFound,
		Summary: "Release anyone's registration",
	}, release)

	route(s, endpoint{Route: "GET /consumers", ID: "listConsumers", Tag: eventsTag, Scope: tokens.Operate, Summary: "List everyone's registrations"},
		func(ctx context.Context, _ *struct{}) (consumerList, error) {
			all, err := consumers.List(ctx, s.Pool)
			return consumerList{all}, err
		})
}

// holder returns whose registrations the caller may read and release.
func holder(ctx context.Context) string {
	if caller(ctx).Allows(tokens.Operate) {
		return consumers.Anyone
	}
	return caller(ctx).Name
}

func consumerProblem(err error) error {
	if _, worded := errors.AsType[*hubclient.Problem](err); worded {
		return err
	}
	switch {
	case errors.Is(err, consumers.ErrBadName):
		return badRequest("%s", err)
	case errors.Is(err, consumers.ErrUnknown):
		return hubclient.Problemf(http.StatusNotFound, "", "%s", err)
	case errors.Is(err, consumers.ErrNotHolder):
		return hubclient.Problemf(http.StatusForbidden, hubclient.NotHolder,
			"that consumer belongs to a token of another name: choose another name for it, or have it released")
	case errors.Is(err, consumers.ErrTooMany):
		return hubclient.Problemf(http.StatusConflict, hubclient.TooManyConsumers, "%s", err)
	}
	return hubclient.PositionProblem(err)
}
