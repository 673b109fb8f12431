package e2e_test

import (
	"strings"
	"testing"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/query"
)

func TestMonitoringOfFindings(t *testing.T) {
	t.Parallel()
	const lag, following = `findings_lag_events{stream="VULN_CONSENSUS"}`, `findings_following{stream="VULN_CONSENSUS"}`
	hub := hubtest.Shared(t)
	db := addTenantsDatabase(t, hub)
	hub.Ingest(advisoryFileOn(t, "GHSA-left", "left"))
	api := hub.Serve("run", "api")
	front := probed(api.URL)
	expectAbsent(t, front.await(t, map[string]float64{`server_up{server="scans-postgres"}`: 1}), "findings_")
	if status := api.Try("GET /status", "").Body; strings.Contains(status, "findings") {
		t.Errorf("with no tenant, the status is %s", status)
	}

	tenant := api
	tenant.Token = hub.Do("token", "create", "--scope", "scan", "--tenant", "acme")
	submitProject(t, tenant, "webshop", "")
	front.await(t, map[string]float64{"findings_workers": 0, "findings_images": 1, "findings_unread_events": 1})

	// This role has nothing of the hub but its API.
	apart := hubtest.Embedded(t, t.TempDir())
	apart.Env = append(apart.Env, hub.Env[len(hub.Env)-1])
	role := apart.Start("run", "scans", "--server", api.URL, "--health-listen", "127.0.0.1:0")
	own := healthOf(role)
	own.awaitReadiness(t, `{"ready":true,"process":"ok","postgres":"ok","hub":"ok"}`)
	expectAbsent(t, own.await(t, map[string]float64{
		"findings_workers": 1, "findings_unread_events": 0, "findings_due_evaluations": 0, lag: 0, following: 1, `server_up{server="hub"}`: 1, `role{role="scans"}`: 1,
	}), "stage_", `server_up{server="postgres"}`)
	awaitFindings(t, tenant, "webshop", 1)
	t.Run("the metrics are well formed", func(t *testing.T) { checkExposition(t, hubtest.Get(t, string(own)+"/metrics").Body) })
	diagnose(t, hub).expect(t, "ok findings", "1 images are watched")

	role.Stop()
	hub.Ingest(advisoryFileOn(t, "GHSA-right", "right"))
	Exec(t, hub.DB, `UPDATE outbox SET committed_at = committed_at - interval '1 hour'`)
	Exec(t, db, `UPDATE watched SET due_at = now() - interval '2 minutes', problem = 'webshop'; INSERT INTO readers VALUES ('acme', 2, 3)`)
	front.await(t, map[string]float64{lag: 1, "findings_due_evaluations": 1, "findings_problem_images": 1, "findings_skipped_events": 2, "findings_refused_events": 3})
	report := diagnose(t, hub)
	report.expect(t, "failure findings", "=> vulnstream run scans", "failure findings", "1 events of VULN_CONSENSUS", "warning findings", "1 evaluations due",
		"warning findings", "could not be evaluated", "warning findings", "2 feed events were skipped", "warning findings", "3 feed events failed")
	if s := hubtest.Call[query.Status](api, "GET /status", "").Findings; s == nil || s.Due != 1 || s.DueSeconds < 120 || *s.Inputs[0].Lag != 1 {
		t.Errorf("the status has %+v", s)
	}
	shown := hub.Do("status")
	if !strings.Contains(shown, "1 evaluation due") {
		t.Errorf("status shows:\n%s", shown)
	}
	for _, seen := range []string{shown, strings.Join(report, "\n"), api.Try("GET /status", "").Body, hubtest.Get(t, api.URL+"/metrics").Body} {
		if strings.Contains(seen, "acme") || strings.Contains(seen, "61636d65") || strings.Contains(seen, "webshop") {
			t.Errorf("the tenant is named in:\n%s", seen)
		}
	}
	Exec(t, db, `UPDATE checkpoints SET epoch = 'past'`)
	expectAbsent(t, front.await(t, map[string]float64{following: 0}), "findings_lag")

	api.Process.Stop()
	own = healthOf(apart.Start("run", "scans", "--server", api.URL, "--health-listen", "127.0.0.1:0"))
	own.awaitReadiness(t, `{"ready":false,"process":"ok","postgres":"ok","hub":"unavailable"}`)
	expectAbsent(t, own.await(t, map[string]float64{`server_up{server="hub"}`: 0, "findings_images": 1}), "findings_lag")

	hub.Env = append(hub.Env, "VULNSTREAM_SCANS_POSTGRES_URL=hunter2")
	diagnose(t, hub).expect(t, "failure findings", "--scans-postgres-url is not")
	if status := hubtest.JSON[query.Status](hub, "", "status"); !status.FindingsUnknown || !status.Ready {
		t.Errorf("without the tenants' database, the status is %+v", status)
	}
}
