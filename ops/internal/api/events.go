package api

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/topology"
)

const eventsTag, listEvents = "Events", "listEvents"

// OnStream is exported because huma reads the parameters of no other embedded struct.
type OnStream struct {
	Stream string `path:"stream" doc:"A public stream's name, such as VULN_CONSENSUS."`
}

func (in OnStream) find() (streams.Stream, error) {
	var names []string
	for _, stream := range topology.Public() {
		if stream.Name == in.Stream {
			return stream, nil
		}
		names = append(names, stream.Name)
	}
	return streams.Stream{}, hubclient.Problemf(http.StatusNotFound, "", "no public stream has that name; choose from: %s", strings.Join(names, ", "))
}

type streamList struct {
	Streams []streams.State `json:"streams"`
}

// AfterPosition asks for a page of events. It is exported for the same reason as OnStream.
type AfterPosition struct {
	Epoch   string `query:"epoch" maxLength:"64" doc:"The epoch that came with after. Only the start of the stream needs none."`
	After   uint64 `query:"after" doc:"The last sequence that the caller has: the last page's next."`
	Subject string `query:"subject" maxLength:"256" doc:"Only events with this subject, which may have NATS wildcards. A page may then be empty before the head."`
	Limit   int    `query:"limit" minimum:"1" maximum:"10000" default:"1000" doc:"The most events."`
	WithinBytes
	Wait int `query:"wait" minimum:"0" maximum:"60" doc:"How many seconds to wait at the head for the stream to move."`
}

// WithinBytes is exported for the same reason as OnStream.
type WithinBytes struct {
	MaxBytes int `query:"maxBytes" minimum:"1" maximum:"8388608" default:"2097152" doc:"The most bytes in the answer, unless its one event is larger."`
}

type eventsQuery struct {
	OnStream
	AfterPosition
}

const pagesHaveNoGaps = "A page has no gaps. A position that reading cannot go on from is a problem whose code is " +
	"epoch-required, epoch-changed, beyond-head or below-horizon."

func (s *Server) addEvents() {
	route(s, endpoint{Route: "GET /streams", ID: "listStreams", Tag: eventsTag, Summary: "List the public streams"},
		func(ctx context.Context, _ *struct{}) (streamList, error) {
			states, err := query.ReadStreams(ctx, s.Pool, topology.Public()...)
			return streamList{states}, err
		})

	route(s, endpoint{
		Route: "GET /streams/{stream}", ID: "getStream", Tag: eventsTag, Errors: []int{http.StatusNotFound},
		Summary: "Get a stream's epoch, head and retention horizon",
	}, func(ctx context.Context, in *OnStream) (streams.State, error) {
		stream, err := in.find()
		if err != nil {
			return streams.State{}, err
		}
		states, err := query.ReadStreams(ctx, s.Pool, stream)
		if err != nil {
			return streams.State{}, err
		}
		return states[0], nil
	})

	watch := &headWatch{db: s.Pool}
	routeHuma(s, endpoint{
		Route: "GET /streams/{stream}/events", ID: listEvents, Tag: eventsTag, Waits: true, Gives: jsonOf[streams.Page](s),
		Errors:  []int{http.StatusNotFound, http.StatusConflict, http.StatusGone},
		Summary: "Get the events after a position", Description: pagesHaveNoGaps,
	}, func(ctx context.Context, in *eventsQuery) (*raw, error) {
		stream, err := in.find()
		if err != nil {
			return nil, err
		}
		return s.catchUp(ctx, listEvents, stream, watch, in.AfterPosition, func(ctx context.Context, request outbox.Request) (streams.Page, error) {
			page, err := query.ReadEvents(ctx, s.Pool, stream, request)
			return page, hubclient.PositionProblem(err)
		})
	})
}

// catchUp answers with a page of a stream. It holds a turn only while it reads.
func (s *Server) catchUp(ctx context.Context, operation string, stream streams.Stream, watch *headWatch, in AfterPosition,
	read func(context.Context, outbox.Request) (streams.Page, error),
) (*raw, error) {
	subject, err := stream.Pattern(in.Subject)
	if err != nil {
		return nil, badRequest("%s", err)
	}
	request := outbox.Request{After: streams.Position{Epoch: in.Epoch, Seq: in.After}, Subject: subject, Events: in.Limit, Bytes: in.MaxBytes}
	job := func(ctx context.Context) (streams.Page, error) { return read(ctx, request) }
	page, err := work(ctx, s, operation, job)
	if err == nil && page.Head <= in.After && in.Wait > 0 {
		waiting, cancel := context.WithTimeout(ctx, time.Duration(in.Wait)*time.Second)
		defer cancel()
		defer context.AfterFunc(s.stopping, cancel)()
		watch.await(waiting, page.Bounds)
		page, err = work(ctx, s, operation, job)
	}
	if err != nil {
		return nil, err
	}
	return &raw{ContentType: jsonType, Body: append(canonical.Encode(page), '\n')}, nil
}
