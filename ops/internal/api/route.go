package api

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/projections/tokens"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

const (
	defaultMaxBody = 2 << 20
	endpointKey    = "endpoint"
)

// endpoint describes one operation.
type endpoint struct {
	// Route is a method and a path, which is below the API's prefix unless it starts with /v1/.
	Route                string
	ID, Tag              string
	Summary, Description string
	// Scope is what a token must allow. It is Read unless set.
	Scope tokens.Scope
	// Writes need a token even on loopback.
	Writes bool
	// Intake is refused while the capacity gate is closed, as is any write with the scope ingest.
	Intake bool
	// Waits is set if the handler may wait for long, holding no connection to the
	// database. It then calls work itself, and watches Server.stopping.
	Waits bool
	// Downloads is set if the answer may take long to send.
	Downloads bool
	// Status is that of a success, if not 200, or 204 with no body.
	Status int
	// Errors are the statuses that it adds to those of every operation.
	Errors []int
	// MaxBody is 2 MiB unless set.
	MaxBody int64
	// TakesEmpty leaves an empty body for the handler to refuse.
	TakesEmpty bool
	// Takes and Gives document the bodies of an operation that reads or writes raw bytes, by media type.
	Takes, Gives map[string]*huma.MediaType
}

// open reports whether a local caller needs no token.
func (e endpoint) open() bool { return e.Scope == tokens.Read && !e.Writes }

// raw is an answer that is already encoded.
type raw struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

type encoded[T any] struct{ Body T }

// route adds an operation whose result is its JSON body.
func route[In, Out any](s *Server, e endpoint, handle func(context.Context, *In) (Out, error)) {
	routeHuma(s, e, func(ctx context.Context, in *In) (*encoded[Out], error) {
		out, err := handle(ctx, in)
		return &encoded[Out]{out}, err
	})
}

// routeRead adds an operation that answers from one whole snapshot.
func routeRead[In, Out any](s *Server, e endpoint, read func(context.Context, query.Snapshot, *In) (Out, error)) {
	route(s, e, func(ctx context.Context, in *In) (Out, error) {
		return query.Get(ctx, s.Pool, func(snapshot query.Snapshot) (Out, error) { return read(ctx, snapshot, in) })
	})
}

// routeLookup is routeRead for an operation whose queries suit query.Lookups.
func routeLookup[In, Out any](s *Server, e endpoint, read func(context.Context, query.Snapshot, *In) (Out, error)) {
	route(s, e, func(ctx context.Context, in *In) (Out, error) {
		return get(ctx, s, true, func(snapshot query.Snapshot) (Out, error) { return read(ctx, snapshot, in) })
	})
}

// get answers from one whole snapshot that began after the request arrived.
func get[T any](ctx context.Context, s *Server, isLookup bool, read func(query.Snapshot) (T, error)) (T, error) {
	if isLookup {
		return query.Look(ctx, s.lookups, admissionOf(ctx).arrived, read)
	}
	return query.Get(ctx, s.Pool, read)
}

// routeHuma adds an operation whose result is a huma output, such as raw.
func routeHuma[In, Out any](s *Server, e endpoint, handle func(context.Context, *In) (*Out, error)) {
	e.Scope = cmp.Or(e.Scope, tokens.Read)
	method, path, _ := strings.Cut(e.Route, " ")
	if !strings.HasPrefix(path, "/v1/") {
		path = hubclient.Prefix + path
	}
	op := huma.Operation{
		OperationID: e.ID, Method: method, Path: path, Tags: []string{e.Tag}, Summary: e.Summary, Description: e.Description,
		DefaultStatus: e.Status, BodyReadTimeout: transferTime,
		MaxBodyBytes: cmp.Or(e.MaxBody, defaultMaxBody),
		Errors:       append([]int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusServiceUnavailable}, e.Errors...),
		Security:     []map[string][]string{{securityScheme: {string(e.Scope)}}},
		Metadata:     map[string]any{endpointKey: e},
	}
	huma.Register(s.api, op, func(ctx context.Context, in *In) (out *Out, err error) {
		if method != http.MethodGet { // its body may have come long after its headers
			ctx = context.WithValue(ctx, admissionKey{}, admission{caller(ctx), time.Now()})
		}
		job := func(ctx context.Context) (*Out, error) { return handle(ctx, in) }
		if e.Waits {
			out, err = job(ctx)
		} else {
			out, err = work(ctx, s, e.ID, job)
		}
		if err != nil {
			p := s.problem(ctx, e.ID, err)
			return nil, huma.ErrorWithHeaders(p, headersOf(p))
		}
		return out, nil
	})
	s.document(e, method, path)
}

// document corrects what huma cannot know of an operation.
func (s *Server) document(e endpoint, method, path string) {
	item := s.api.OpenAPI().Paths[path]
	op := map[string]*huma.Operation{http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put, http.MethodDelete: item.Delete}[method]
	if e.open() {
		op.Security = append(op.Security, map[string][]string{}) // no token, on loopback
	}
	delete(op.Responses, "500")
	if !slices.Contains(e.Errors, http.StatusUnprocessableEntity) {
		delete(op.Responses, "422")
	}
	if e.Takes != nil {
		op.RequestBody.Content, op.RequestBody.Required = e.Takes, !e.TakesEmpty
	}
	if e.Gives != nil {
		op.Responses[strconv.Itoa(op.DefaultStatus)].Content = e.Gives
	}
}

// jsonOf documents a JSON body that has the shape of T.
func jsonOf[T any](s *Server) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{jsonType: {Schema: s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")}}
}
