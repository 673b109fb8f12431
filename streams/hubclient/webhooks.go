package hubclient

import (
	"context"
	"net/http"
	"net/url"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// TargetNotAllowed is the cause of a 403 for a URL that the operator does not let webhooks reach.
const TargetNotAllowed Code = "target-not-allowed"

const webhooksPath = "/scans/webhooks"

// AddWebhook has the events on the tenant's findings sent to a URL, from now on.
func (c Client) AddWebhook(ctx context.Context, target string) (scan.NewWebhook, error) {
	return Call[scan.NewWebhook](ctx, c, http.MethodPost, webhooksPath, canonical.Encode(scan.WebhookRequest{URL: target}))
}

// Webhooks returns the tenant's.
func (c Client) Webhooks(ctx context.Context) (scan.WebhookList, error) {
	return Get[scan.WebhookList](ctx, c, webhooksPath)
}

// ResumeWebhook has a disabled or failing webhook tried again now.
func (c Client) ResumeWebhook(ctx context.Context, id string) (scan.Webhook, error) {
	return Call[scan.Webhook](ctx, c, http.MethodPost, webhooksPath+"/"+url.PathEscape(id)+"/resume", nil)
}

// DeleteWebhook ends a webhook.
func (c Client) DeleteWebhook(ctx context.Context, id string) error {
	_, err := c.Send(ctx, http.MethodDelete, webhooksPath+"/"+url.PathEscape(id), nil)
	return err
}
