package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/vulnstream/vulnstream/projections/webhooks"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/stages/scans/webhook"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

type webhookInput struct{ Body scan.WebhookRequest }

type onWebhook struct {
	ID string `path:"id" maxLength:"64"`
}

func (s *Server) addWebhooks() {
	const tag = "Webhooks"
	notFound := []int{http.StatusNotFound}
	routeDesk(s, endpoint{
		Route: "POST /scans/webhooks", ID: "addWebhook", Tag: tag, Summary: "Have your events on findings sent to a URL, from now on",
		Description: "403 means that the operator has not allowed the URL, and 409 that you have it already, or too many.",
		Status:      http.StatusCreated, MaxBody: 16 << 10, Errors: []int{http.StatusConflict},
	}, func(ctx context.Context, d scans.Desk, in *webhookInput) (scan.NewWebhook, error) {
		added, err := webhook.Desk(d).Add(ctx, in.Body.URL)
		return added, webhookProblem(err)
	})
	routeDesk(s, endpoint{Route: "GET /scans/webhooks", ID: "listWebhooks", Tag: tag, Summary: "List your webhooks, with their lag and last error"},
		func(ctx context.Context, d scans.Desk, _ *struct{}) (scan.WebhookList, error) {
			return webhook.Desk(d).List(ctx)
		})
	routeDesk(s, endpoint{Route: "POST /scans/webhooks/{id}/resume", ID: "resumeWebhook", Tag: tag, Summary: "Try a disabled or failing webhook again now", Errors: notFound},
		func(ctx context.Context, d scans.Desk, in *onWebhook) (scan.Webhook, error) {
			resumed, err := webhook.Desk(d).Resume(ctx, in.ID)
			return resumed, webhookProblem(err)
		})
	routeHuma(s, forTenants(endpoint{Route: "DELETE /scans/webhooks/{id}", ID: "deleteWebhook", Tag: tag, Summary: "Delete a webhook", Errors: notFound}),
		func(ctx context.Context, in *onWebhook) (*struct{}, error) {
			return nil, webhookProblem(webhook.Desk(s.desk(ctx)).Delete(ctx, in.ID))
		})
}

func webhookProblem(err error) error {
	switch {
	case errors.Is(err, webhook.ErrBadURL):
		return badRequest("%s", err)
	case errors.Is(err, webhook.ErrNotAllowed):
		return hubclient.Problemf(http.StatusForbidden, hubclient.TargetNotAllowed, "%s", err)
	case errors.Is(err, webhooks.ErrUnknown):
		return hubclient.Problemf(http.StatusNotFound, "", "%s", err)
	case errors.Is(err, webhooks.ErrExists), errors.Is(err, webhooks.ErrTooMany):
		return hubclient.Problemf(http.StatusConflict, "", "%s", err)
	}
	return err
}
