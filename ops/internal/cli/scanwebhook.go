package cli

import (
	"context"

	"github.com/vulnstream/vulnstream/ops/internal/report"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

type webhookCommand struct {
	Add    webhookAddCommand    `cmd:"" help:"Have events on findings sent to a URL, and print its secret once."`
	List   webhookListCommand   `cmd:"" help:"List the webhooks, with their lag and last error."`
	Resume webhookResumeCommand `cmd:"" help:"Try a disabled or failing webhook again now."`
	Delete webhookDeleteCommand `cmd:"" help:"Delete a webhook."`
}

type webhookAddCommand struct {
	remotely
	URL string `arg:"" name:"url" help:"Where to POST each event. The hub must have been started with an --allow-webhook that covers it."`
}

func (c webhookAddCommand) Run(ctx context.Context, s *session) error {
	return s.scans(ctx, func(ctx context.Context, hub hubclient.Client) error {
		added, err := hub.AddWebhook(ctx, c.URL)
		if err != nil {
			return err
		}
		return emit(s, added, report.NewWebhook)
	})
}

type webhookListCommand struct{ remotely }

func (webhookListCommand) Run(ctx context.Context, s *session) error {
	return s.scans(ctx, func(ctx context.Context, hub hubclient.Client) error {
		list, err := hub.Webhooks(ctx)
		if err != nil {
			return err
		}
		return emit(s, list, report.Webhooks)
	})
}

type webhookResumeCommand struct {
	remotely
	ID string `arg:"" name:"id" help:"The webhook's id."`
}

func (c webhookResumeCommand) Run(ctx context.Context, s *session) error {
	return s.scans(ctx, func(ctx context.Context, hub hubclient.Client) error {
		resumed, err := hub.ResumeWebhook(ctx, c.ID)
		if err != nil {
			return err
		}
		return emit(s, resumed, func(p *report.Page, w scan.Webhook) {
			report.Webhooks(p, scan.WebhookList{Webhooks: []scan.Webhook{w}})
		})
	})
}

type webhookDeleteCommand struct {
	remotely
	ID string `arg:"" name:"id" help:"The webhook's id."`
}

type deletedWebhook struct {
	ID string `json:"deleted"`
}

func (c webhookDeleteCommand) Run(ctx context.Context, s *session) error {
	return s.scans(ctx, func(ctx context.Context, hub hubclient.Client) error {
		if err := hub.DeleteWebhook(ctx, c.ID); err != nil {
			return err
		}
		return emit(s, deletedWebhook{c.ID}, func(p *report.Page, d deletedWebhook) { p.Linef("Deleted %s.", d.ID) })
	})
}
