package app

import (
	"context"
	"slices"

	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/stages/scans/webhook"
)

func (h *Hub) webhooks() webhook.Stage {
	return webhook.Stage{Runner: h.scansRunner(false), Allowed: h.AllowWebhooks}
}

// announceWebhooks has a process that will deliver say what it allows, before any API of its own answers.
func (h *Hub) announceWebhooks(ctx context.Context, s Service) error {
	if !slices.Contains(s.Roles, scans.Name) {
		return nil
	}
	return h.persist(ctx, "the scans' PostgreSQL", func() error { return h.webhooks().Announce(ctx) })
}
