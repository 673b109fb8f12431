package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

// scanCommand holds what a tenant can do. Each of its commands works through session.scans.
type scanCommand struct {
	Submit   scanSubmitCommand   `cmd:"" help:"Submit an SBOM, which is watched from then on."`
	Findings scanFindingsCommand `cmd:"" help:"List the findings of an image or a project."`
	Show     scanShowCommand     `cmd:"" help:"Show the latest attempt on an image or a project, and its latest evidence."`
	List     scanListCommand     `cmd:"" help:"List the images and projects that are watched."`
	Affected scanAffectedCommand `cmd:"" help:"List the images and projects that a vulnerability affects."`
	Delete   scanDeleteCommand   `cmd:"" help:"Stop watching an image or a project, and delete its scans."`
	Events   scanEventsCommand   `cmd:"" help:"Print your feed's events as they happen."`
	Policy   scanPolicyCommand   `cmd:"" help:"Show or replace your VEX, exceptions and weights."`
	Webhook  webhookCommand      `cmd:"" help:"Have events on findings sent to your URLs."`
}

// scans runs do with a client that has the tenant's token: of the hub that --server
// names, or else of an API in this process, which does any work that no running hub is there for.
func (s *session) scans(ctx context.Context, do func(context.Context, hubclient.Client) error) error {
	if strings.TrimSpace(s.server.Token) == "" {
		return errors.New("scans need a tenant's token, in --token or VULNSTREAM_TOKEN: make one with token create --scope scan,scan-feed --tenant TEAM")
	}
	if s.isRemote() {
		return do(ctx, s.server)
	}
	if err := s.hub.Open(ctx); err != nil {
		return err
	}
	// Findings would otherwise look current while a crash's backlog has yet to become events.
	if err := s.hub.CatchUp(ctx); err != nil {
		return err
	}
	return s.hub.AssistScans(ctx, func(ctx context.Context, client hubclient.Client) error {
		client.Token = s.server.Token
		return do(ctx, client)
	})
}

// targetFlags name what is watched.
type targetFlags struct {
	Image string `placeholder:"DIGEST" help:"The image's digest, as sha256:… or REPOSITORY@sha256:…."`
	Name  string `placeholder:"NAME" help:"A project's name, in place of --image. Each SBOM under it replaces the last."`
}

func (f targetFlags) target() (scan.Target, error) {
	t, err := scan.ParseTarget(f.Image, f.Name)
	if err != nil {
		err = fmt.Errorf("--image or --name: %w", err)
	}
	return t, err
}
