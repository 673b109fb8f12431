// Package api is the hub's HTTP API. It holds no SQL.
package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/net/netutil"

	"github.com/vulnstream/vulnstream/ops/internal/bucket"
	"github.com/vulnstream/vulnstream/ops/internal/dashboard"
	"github.com/vulnstream/vulnstream/ops/internal/metrics"
	"github.com/vulnstream/vulnstream/ops/internal/seed"
	"github.com/vulnstream/vulnstream/projections/corpus"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/projections/tokens"
	"github.com/vulnstream/vulnstream/stages/connector/submission"
	"github.com/vulnstream/vulnstream/stages/scans"
)

// Role is the name of the role that serves the API.
const Role = "api"

const (
	maxConnections = 4096
	maxHeaderBytes = 64 << 10
	// transferTime is how long a client may take to send a request, and to take its answer.
	transferTime = time.Minute
	shutdownTime = 5 * time.Second
)

// Options say where the API listens, and how much it takes on.
type Options struct {
	Listen          string        `group:"api" default:"127.0.0.1:8420" placeholder:"ADDR" help:"Where the HTTP API listens. Off loopback, reads need a token too."`
	TLSCert         string        `group:"api" name:"tls-cert" type:"existingfile" and:"tls" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate chain."`
	TLSKey          string        `group:"api" name:"tls-key" type:"existingfile" and:"tls" placeholder:"FILE" help:"The certificate's PEM private key."`
	RequestTimeout  time.Duration `group:"api" default:"30s" help:"How long the work on one request may take."`
	RequestsAtATime int           `group:"api" name:"max-requests" default:"8" help:"How many requests are worked on at once. Others wait their turn."`
}

// Listener is a bound address, so that a mistake in it shows before anything starts.
type Listener struct {
	net.Listener
	Options
	// URL is where clients reach it.
	URL      string
	loopback bool
}

// Bind starts to listen. The caller must close the listener.
func (o Options) Bind(log hclog.Logger) (*Listener, error) {
	if o.Listen == "" || o.RequestTimeout <= 0 || o.RequestsAtATime < 1 {
		return nil, errors.New("--listen must be HOST:PORT, and --request-timeout and --max-requests above 0")
	}
	var secure *tls.Config
	if o.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(o.TLSCert, o.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("read --tls-cert and --tls-key: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	socket, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	address := socket.Addr().String()
	l := &Listener{Listener: netutil.LimitListener(socket, maxConnections), Options: o, URL: "http://" + address, loopback: isLoopback(address)}
	if secure != nil {
		l.Listener, l.URL = tls.NewListener(l.Listener, secure), "https://"+address
	} else if !l.loopback {
		log.Warn("the API has no TLS, so tokens cross the network in the clear unless a proxy adds it")
	}
	return l, nil
}

// Server answers from a hub's database.
type Server struct {
	// Pool must not be the stages': no number of requests may starve a lease.
	Pool *pgxpool.Pool
	// Status adds what only NATS knows to what the database does.
	Status func(context.Context) (query.Status, error)
	// Pulse does the same for the part of the status that is cheap to read.
	Pulse func(context.Context) (query.Pulse, error)
	// Monitor serves the probes and the metrics.
	Monitor *metrics.Monitor
	// Submissions takes signed documents.
	Submissions submission.Intake
	// Seeds imports what other hubs have exported.
	Seeds seed.Intake
	// Bucket has the files of the OSV mirror.
	Bucket *bucket.Bucket
	// Corpora is the folder that the publication role writes.
	Corpora corpus.Folder
	// Scans is every tenant's desk, without the tenant. It has no pool if the hub has no tenants' database.
	Scans scans.Desk
	Log   hclog.Logger

	lookups *query.Lookups
	// tokens checks the hub's own, and tenantTokens any tenant's.
	tokens, tenantTokens *tokens.Checker
	listener             *Listener
	api                  huma.API
	// working bounds the requests that use the database. The others bound all that are
	// in hand, from their body to their answer: those that wait for events, downloads, and the rest.
	working, waiting, downloading, inHand turns
	// following bounds the requests that wait on tenants' feeds.
	following following
	// stopping ends with the server, so that requests which wait end early.
	stopping context.Context
	// ready is remembered, since finding it out reads a whole generation.
	ready atomic.Bool
	// history has the last hour's rates and lag.
	history dashboard.History
}

// start readies the server for requests until ctx ends.
func (s *Server) start(ctx context.Context, l *Listener) http.Handler {
	s.listener, s.stopping = l, ctx
	s.lookups, s.tokens = &query.Lookups{Pool: s.Pool}, tokens.NewChecker(s.Pool)
	s.working, s.waiting, s.inHand = make(turns, l.RequestsAtATime), make(turns, maxWaiting), make(turns, inHandPerTurn*l.RequestsAtATime)
	s.downloading, s.following.all = make(turns, maxDownloads), make(turns, maxFollowing)
	if s.Scans.Pool != nil {
		s.tenantTokens = tokens.NewChecker(s.Scans.Pool)
	}
	return s.handler()
}

// Serve answers until ctx ends, and then lets the requests in hand finish.
func (s *Server) Serve(ctx context.Context, l *Listener) error {
	server := &http.Server{
		Handler: s.start(ctx, l), ErrorLog: s.Log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: transferTime, IdleTimeout: 2 * time.Minute,
		WriteTimeout: 2 * (transferTime + l.RequestTimeout),
	}
	sampling, stopSampling := context.WithCancel(ctx)
	defer stopSampling()
	go s.samplePulse(sampling)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve the API: %w", err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTime)
	defer cancel()
	_ = server.Shutdown(grace) // Close ends whatever is left
	return server.Close()
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	s.api = humago.New(mux, openAPI())
	s.api.UseMiddleware(s.guard)
	for _, add := range operations {
		add(s)
	}
	dashboard.Mount(mux)
	allowNewFields(s.api.OpenAPI().Components.Schemas)
	s.addMonitor(mux)
	return s.Monitor.Instrument(withProblems(mux))
}

// operations add the API's parts.
var operations = []func(*Server){
	(*Server).addMatching,
	(*Server).addOSV,
	(*Server).addMirror,

	(*Server).addIssues,
	(*Server).addBatches,
	(*Server).addKnowledge,

	(*Server).addEvents,
	(*Server).addConsumers,
	(*Server).addCorpus,

	(*Server).addSubmissions,
	(*Server).addSeeds,

	(*Server).addScans,
	(*Server).addFeed,
	(*Server).addWebhooks,

	(*Server).addState,
	(*Server).addPulse,
}
