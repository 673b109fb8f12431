package report

import (
	"time"

	"github.com/vulnstream/vulnstream/schema/scan"
)

// Webhooks writes a line for each, and then what needs attention.
func Webhooks(p *Page, list scan.WebhookList) {
	if len(list.Webhooks) == 0 {
		p.Row("There are no webhooks.")
		return
	}
	p.Row("ID", "STATE", "LAG", "DELIVERED", "NEXT TRY", "URL")
	for _, w := range list.Webhooks {
		lag := "0"
		if w.LagEvents > 0 {
			lag = Count(w.LagEvents, "event") + ", " + (time.Duration(w.LagSeconds) * time.Second).String()
		}
		p.Row(w.ID, string(w.State), lag, momentIfAny(w.Delivered), momentIfAny(w.NextTry), w.URL)
	}
	for _, w := range list.Webhooks {
		if w.Failures > 0 {
			p.Linef("%s has had %s since %s: %s", w.ID, Count(w.Failures, "failure"), moment(w.FailingSince), w.LastError)
		}
		if w.State == scan.WebhookDisabled {
			p.Linef("%s is sent nothing until: scan webhook resume %[1]s", w.ID)
		}
		if w.Gaps > 0 {
			p.Linef("%s has missed events (%s, the last found at %s): have its receiver read the findings anew", w.ID, Count(w.Gaps, "gap"), moment(w.LastGap))
		}
	}
}

// NewWebhook writes its id and its secret.
func NewWebhook(p *Page, added scan.NewWebhook) {
	p.Row("Webhook", added.ID)
	p.Row("Secret", added.Secret)
	p.Row("The secret is not shown again.")
}

func momentIfAny(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return moment(t)
}
