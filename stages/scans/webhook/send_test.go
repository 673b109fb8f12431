package webhook

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/webhooks"
)

// The signature is from: openssl dgst -sha256 -mac HMAC -macopt hexkey:KEY -binary | base64
func TestASignatureIsThatOfStandardWebhooks(t *testing.T) {
	const shown = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	secret, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(shown, "whsec_"))
	Must(t, err)
	h := message{id: "msg_p5jXN8AQM9LWM0D4loKWxJek", body: []byte(`{"test": 2432232314}`)}.headers(secret, time.Unix(1614265330, 0))
	if h.Get("webhook-signature") != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" || h.Get("webhook-timestamp") != "1614265330" ||
		h.Get("webhook-id") != "msg_p5jXN8AQM9LWM0D4loKWxJek" || showSecret(secret) != shown {
		t.Errorf("got %v and %s", h, showSecret(secret))
	}
}

func TestATenantLearnsOnlyWhatKindOfFailureItWas(t *testing.T) {
	var followed atomic.Bool
	raw := func(answer string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, answer)
		}
	}
	mux := http.NewServeMux()
	mux.Handle("/status", raw("HTTP/1.1 500 classified\r\nConnection: close\r\n\r\nclassified"))
	mux.Handle("/garbage", raw("classified words\r\n\r\n"))
	mux.Handle("/headers", raw("HTTP/1.1 200 OK\r\nX: "+strings.Repeat("x", 2*maxAnswerBytes)+"\r\n\r\n"))
	mux.Handle("/redirect", http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect))
	mux.HandleFunc("/elsewhere", func(http.ResponseWriter, *http.Request) { followed.Store(true) })
	mux.HandleFunc("/silent", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})
	server, secure := httptest.NewServer(mux), httptest.NewTLSServer(mux)
	defer server.Close()
	defer secure.Close()
	const invalid = "the connection failed, or the answer was not valid HTTP"
	for url, want := range map[string]string{
		server.URL + "/status":   "it answered 500 Internal Server Error",
		server.URL + "/garbage":  invalid,
		server.URL + "/headers":  invalid,
		server.URL + "/redirect": "it answered 307 Temporary Redirect, and no redirect is followed",
		server.URL + "/silent":   "it did not answer within 50ms",
		server.URL + "/endless":  "",
		secure.URL:               "its TLS certificate is not trusted",
	} {
		s := newSender(allow(t, server.URL, secure.URL), time.Hour)
		if strings.HasSuffix(url, "/silent") {
			s.timeout = 50 * time.Millisecond
		}
		got := ""
		if err := s.send(Context(t), webhooks.Hook{URL: url}, message{}); err != nil {
			got = s.reason(err)
		}
		if s.close(); got != want || followed.Load() {
			t.Errorf("%s: got %q, want %q; a redirect was followed: %t", url, got, want, followed.Load())
		}
	}
}

func TestAWildcardDoesNotReachLoopback(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	s := newSender(allow(t, "http://*.hooks.example", "http://a.hooks.example/named"), Patience)
	defer s.close()
	for _, transport := range []*http.Transport{s.named, s.public} { // every name leads to the test's server
		dial := transport.DialContext
		transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return dial(ctx, network, server.Listener.Addr().String())
		}
	}
	Must(t, s.send(t.Context(), webhooks.Hook{URL: "http://a.hooks.example/named"}, message{}))
	// A connection to that very host is now open.
	if err := s.send(t.Context(), webhooks.Hook{URL: "http://a.hooks.example/other"}, message{}); !errors.Is(err, errNotPublic) || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}
