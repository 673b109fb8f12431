package webhook

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/webhooks"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/stages/scans"
)

const secretBytes = 32

// Desk is all that one tenant can do with webhooks.
type Desk scans.Desk

func (d Desk) write(ctx context.Context, do func(pgx.Tx) error) error {
	defer scans.Ring(d.Worker)
	return pgx.BeginFunc(ctx, d.Pool, do)
}

// Add makes a webhook for the events that follow, if the list that was last announced allows its URL. It makes no request.
func (d Desk) Add(ctx context.Context, url string) (added scan.NewWebhook, err error) {
	prefixes, err := webhooks.Prefixes(ctx, d.Pool)
	if err != nil {
		return added, err
	}
	allowed, err := ParseAllowList(prefixes)
	if err != nil {
		return added, err
	}
	url = strings.TrimSpace(url)
	if _, err := allowed.check(url); err != nil {
		return added, err
	}
	if err := tenants.Ensure(ctx, d.Pool, d.Tenant); err != nil {
		return added, err
	}
	id, secret := "wh_"+strings.ToLower(rand.Text()[:16]), make([]byte, secretBytes)
	_, _ = rand.Read(secret) // it never fails
	added.Secret = showSecret(secret)
	err = d.write(ctx, func(tx pgx.Tx) (err error) {
		if err = webhooks.Add(ctx, tx, d.Tenant, id, url, secret); err == nil {
			added.Webhook, err = webhooks.Get(ctx, tx, d.Tenant, id)
		}
		return err
	})
	return added, err
}

// List returns the tenant's webhooks, without their secrets.
func (d Desk) List(ctx context.Context) (list scan.WebhookList, err error) {
	list.Webhooks, err = webhooks.List(ctx, d.Pool, d.Tenant)
	return list, err
}

// Resume has a webhook that is disabled, or waits for its next try, tried now.
func (d Desk) Resume(ctx context.Context, id string) (resumed scan.Webhook, err error) {
	id = text.Escape(id)
	err = d.write(ctx, func(tx pgx.Tx) (err error) {
		if err = webhooks.Resume(ctx, tx, d.Tenant, id); err == nil {
			resumed, err = webhooks.Get(ctx, tx, d.Tenant, id)
		}
		return err
	})
	return resumed, err
}

// Delete ends a webhook, with whatever it has yet to be sent.
func (d Desk) Delete(ctx context.Context, id string) error {
	return d.write(ctx, func(tx pgx.Tx) error { return webhooks.Delete(ctx, tx, d.Tenant, text.Escape(id)) })
}
