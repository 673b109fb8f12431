package scan

import "time"

// MaxWebhooks is how many one tenant may have.
const MaxWebhooks = 16

// WebhookState says whether a webhook's events arrive.
type WebhookState string

// The states of a webhook.
const (
	WebhookActive   WebhookState = "active"
	WebhookRetrying WebhookState = "retrying"
	WebhookDisabled WebhookState = "disabled" // it failed for days, and the feed is no longer kept for it
)

// Webhook is a URL that is sent a tenant's events on findings.
type Webhook struct {
	ID           string       `json:"id"`
	URL          string       `json:"url"`
	State        WebhookState `json:"state" enum:"active,retrying,disabled"`
	Created      time.Time    `json:"createdAt"`
	LagEvents    uint64       `json:"lagEvents" doc:"The feed's events, of any type, that it has yet to pass."`
	LagSeconds   float64      `json:"lagSeconds"`
	Delivered    time.Time    `json:"deliveredAt,omitzero" required:"false"`
	Failures     int          `json:"failures" doc:"How many tries in a row have failed."`
	FailingSince time.Time    `json:"failingSince,omitzero" required:"false"`
	LastError    string       `json:"lastError,omitempty"`
	NextTry      time.Time    `json:"nextTryAt,omitzero" required:"false"`
	Disabled     time.Time    `json:"disabledAt,omitzero" required:"false"`
	Gaps         int          `json:"gaps" doc:"How often events had left the feed before it could be sent them."`
	LastGap      time.Time    `json:"lastGapAt,omitzero" required:"false"`
}

// WebhookRequest asks for a webhook.
type WebhookRequest struct {
	URL string `json:"url" doc:"Where to POST each event. The hub's operator must have allowed it."`
}

// NewWebhook is the only answer that has a webhook's secret.
type NewWebhook struct {
	Webhook
	Secret string `json:"secret" doc:"Verifies its signatures. It is never shown again."`
}

// WebhookList is all of a tenant's, oldest first.
type WebhookList struct {
	Webhooks []Webhook `json:"webhooks"`
}
