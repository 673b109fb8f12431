package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vulnstream/vulnstream/ops/internal/api"
	"github.com/vulnstream/vulnstream/ops/internal/app"
	"github.com/vulnstream/vulnstream/ops/internal/demo"
	"github.com/vulnstream/vulnstream/stages/connector"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/stages/scans/webhook"
)

// serviceFlags are those of the long-running commands.
type serviceFlags struct {
	Watch        []string      `sep:"none" placeholder:"SOURCE=PATH" help:"Have the connector read a file, folder or archive again and again. Repeatable."`
	WatchEvery   time.Duration `default:"5m" help:"Pause between readings of watched paths."`
	PublishEvery time.Duration `default:"15m" help:"Least time between corpora; 0 publishes only on request."`
	HealthListen string        `placeholder:"ADDR" help:"Serve /healthz, /readyz and /metrics here, with no token."`
	AllowWebhook []string      `placeholder:"URL-PREFIX" help:"Let the scans role send tenants' webhooks to URLs under this one, such as https://hooks.example.com/teams or https://*.example.com. Repeatable (default: none)."`
	API          api.Options   `embed:""`
	app.Retention
	trustFlags
}

func (f serviceFlags) service(roles []string) (app.Service, error) {
	s := app.Service{Roles: roles, PublishEvery: f.PublishEvery, WatchEvery: f.WatchEvery}
	if f.WatchEvery <= 0 || f.PublishEvery < 0 {
		return s, errors.New("--watch-every must be above 0, and --publish-every at least 0")
	}
	s.Retention = &f.Retention
	if err := s.Retention.Check(); err != nil {
		return s, err
	}
	for _, watch := range f.Watch {
		source, path, ok := strings.Cut(watch, "=")
		if !ok {
			return s, fmt.Errorf("--watch %q is not SOURCE=PATH", watch)
		}
		if err := (app.Load{Source: source, Paths: []string{path}}).Check(); err != nil {
			return s, err
		}
		// One source's paths are one pass, so that copies of a record do not take turns.
		i := slices.IndexFunc(s.Watch, func(l app.Load) bool { return l.Source == source })
		if i < 0 {
			i, s.Watch = len(s.Watch), append(s.Watch, app.Load{Source: source})
		}
		s.Watch[i].Paths = append(s.Watch[i].Paths, path)
	}
	return s, nil
}

func (f serviceFlags) serve(ctx context.Context, s *session, roles []string, first func() error) error {
	hub := s.hub
	hub.Patient = true
	service, err := f.service(roles)
	if err != nil {
		return err
	}
	if service.Trust, err = f.keys(); err != nil {
		return err
	}
	if hub.AllowWebhooks, err = webhook.ParseAllowList(f.AllowWebhook); err != nil {
		return fmt.Errorf("--allow-webhook: %w", err)
	}
	if len(f.AllowWebhook) > 0 && !slices.Contains(roles, scans.Name) {
		hub.Log.Warn("--allow-webhook counts only where the scans role runs")
	}
	if !hub.Config.Offline && slices.Contains(roles, connector.Name) {
		if service.Feeds, err = hub.Feeds(hub.Config.Enabled()); err != nil {
			return err
		}
		hub.Log.Info("keeping feeds current", "sources", strings.Join(hub.Config.Enabled(), ","))
	}
	if slices.Contains(roles, api.Role) {
		if service.API, err = f.API.Bind(hub.Log); err != nil {
			return err
		}
		defer service.API.Close()
	}
	if f.HealthListen != "" {
		stop, err := hub.Monitor.Listen(f.HealthListen)
		if err != nil {
			return err
		}
		defer stop()
	}
	if s.isRemote() {
		if service.Hub = s.server; slices.Equal(roles, []string{scans.Name}) {
			return hub.ServeScans(ctx, service)
		}
	}
	if first != nil {
		if err := first(); err != nil {
			return err
		}
	}
	if err := hub.Open(ctx); err != nil {
		return err
	}
	if _, err := hub.Bus(ctx); err != nil {
		return err
	}
	if hub.SubscribeURL != "" {
		hub.Log.Info("subscribers may connect", "url", hub.SubscribeURL)
	}
	if service.API != nil {
		hub.Log.Info("the API is listening", "url", service.API.URL)
	}
	hub.Log.Info("running", "roles", strings.Join(roles, ","))
	return hub.Serve(ctx, service)
}

type upCommand struct {
	serviceFlags
	NATSListen string `name:"nats-listen" default:"127.0.0.1:4222" placeholder:"ADDR" help:"Where the embedded NATS listens. Off loopback, subscribers need a password."`
	Seed       string `placeholder:"FILE" help:"Import this seed first, unless it has been imported. See --trust."`
}

func (c upCommand) Run(ctx context.Context, s *session) error {
	if s.hub.Listen = c.NATSListen; c.NATSListen == "" {
		return errors.New("--nats-listen must be HOST:PORT")
	}
	var first func() error
	if c.Seed != "" {
		first = func() error { return seedFirst(ctx, s, c.Seed, c.trustFlags) }
	}
	return c.serve(ctx, s, app.Roles(), first)
}

type runCommand struct {
	remotely // the scans role does
	serviceFlags
	Roles []string `arg:"" name:"role" help:"Any of: ${roles}."`
}

func (c runCommand) Run(ctx context.Context, s *session) error {
	if err := app.CheckNames("role", c.Roles, app.Roles()); err != nil {
		return err
	}
	switch watches := slices.Contains(c.Roles, scans.Name); {
	case watches && s.hub.Config.ScansPostgresURL == "":
		return errors.New("the scans role needs --scans-postgres-url")
	case s.isRemote() && !watches:
		return errors.New("only the scans role can use --server or VULNSTREAM_SERVER: the others work on a hub's own database")
	case s.isRemote() && len(c.Roles) == 1:
	case s.hub.Config.PostgresURL == "" || s.hub.Config.NATSURL == "":
		return errors.New("run needs --postgres-url and --nats-url, since its roles share those servers; up needs neither")
	}
	return c.serve(ctx, s, c.Roles, nil)
}

type demoCommand struct{}

func (demoCommand) Run(ctx context.Context, s *session) error {
	if s.json {
		return errors.New("the demo is for reading, and has no JSON form")
	}
	return demo.Run(ctx, s.hub.Config, s.hub.Log, s.out)
}
