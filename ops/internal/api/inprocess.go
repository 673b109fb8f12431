package api

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/vulnstream/vulnstream/streams/hubclient"
)

// InProcessRequests is how many requests a server with no socket works on at once.
const InProcessRequests = 4

// Client returns a client of a server that has no socket, and answers as to a
// caller on loopback until ctx ends. Such a server must not also Serve.
func (s *Server) Client(ctx context.Context) hubclient.Client {
	handler := sync.OnceValue(func() http.Handler {
		return s.start(ctx, &Listener{Options: Options{RequestTimeout: 2 * time.Minute, RequestsAtATime: InProcessRequests}, loopback: true})
	})
	return hubclient.Client{URL: "http://localhost", HTTP: &http.Client{Transport: direct(handler)}}
}

// direct hands a request to a handler, with no network between.
type direct func() http.Handler

func (handler direct) RoundTrip(r *http.Request) (*http.Response, error) {
	served := r.Clone(r.Context())
	if served.Body == nil {
		served.Body = http.NoBody
	}
	defer served.Body.Close()
	answer := httptest.NewRecorder()
	handler().ServeHTTP(answer, served)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return answer.Result(), nil
}
