package e2e_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/streams"
)

// probed is a process's health listener.
type probed string

func healthOf(p *hubtest.Process) probed {
	return probed(p.Await(`probes and metrics are served: url="?([^"\s]+)"?\n`))
}

// awaitReadiness compares whole answers, so that none can say more than it should.
func (p probed) awaitReadiness(t *testing.T, want string) {
	t.Helper()
	status := http.StatusServiceUnavailable
	if strings.Contains(want, `"ready":true`) {
		status = http.StatusOK
	}
	Eventually(t, "/readyz says "+want, func() bool {
		reply := hubtest.Get(t, string(p)+"/readyz")
		return reply.Status == status && reply.Body == want+"\n"
	})
	if reply := hubtest.Get(t, string(p)+"/healthz"); reply.Status != http.StatusOK {
		t.Errorf("/healthz: %d %s", reply.Status, reply.Body)
	}
}

// scrape returns the hub's series by name and labels, without their prefix.
func (p probed) scrape(t *testing.T) map[string]float64 {
	t.Helper()
	series := map[string]float64{}
	for _, m := range regexp.MustCompile(`(?m)^vulnstream_(.+) (\S+)$`).FindAllStringSubmatch(hubtest.Get(t, string(p)+"/metrics").Body, -1) {
		value, err := strconv.ParseFloat(m[2], 64)
		Must(t, err)
		series[m[1]] = value
	}
	return series
}

// await returns the first scrape that has all the values.
func (p probed) await(t *testing.T, want map[string]float64) (got map[string]float64) {
	t.Helper()
	Eventually(t, fmt.Sprint("the metrics have ", want), func() bool {
		got = p.scrape(t)
		for name, value := range want {
			if actual, present := got[name]; !present || actual != value {
				return false
			}
		}
		return true
	})
	return got
}

func (p probed) awaitAbove(t *testing.T, name string, least float64) {
	t.Helper()
	Eventually(t, fmt.Sprint(name, " is above ", least), func() bool { return p.scrape(t)[name] > least })
}

func expectAbsent(t *testing.T, series map[string]float64, prefixes ...string) {
	t.Helper()
	for name := range series {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			t.Errorf("%s is %v, and nothing is known of it", name, series[name])
		}
	}
}

// The steps follow one hub of three processes, so each needs those before it.
func TestMonitoring(t *testing.T) {
	t.Parallel()
	hub := hubtest.Shared(t)
	hub.Env = append(hub.Env, "VULNSTREAM_HEALTH_LISTEN=127.0.0.1:0", "VULNSTREAM_BATCH_EVENTS=10", "VULNSTREAM_LEASE_TTL=10s")
	step := func(name string, run func(*testing.T)) {
		if !t.Run(name, run) {
			t.FailNow()
		}
	}
	const (
		allWell      = `{"ready":true,"process":"ok","postgres":"ok","nats":"ok"}`
		answers      = `{"ready":true,"process":"ok","postgres":"ok","nats":"ok","api":"ok"}`
		consensusLag = `stage_lag_events{stage="consensus",stream="VULN_FACTS"}`
	)
	addTenantsDatabase(t, hub)
	hub.Do("token", "create", "--scope", "scan", "--tenant", "acme") // so that the findings stage has its series
	api := hub.Serve("run", "api")
	front := healthOf(api.Process)
	api.Token = hub.Token("read")

	step("an empty hub is alive and not ready", func(t *testing.T) {
		for _, listener := range []probed{front, probed(api.URL)} {
			listener.awaitReadiness(t, `{"ready":false,"process":"ok","postgres":"ok","nats":"ok","api":"empty"}`)
		}
		api.Refuses(http.StatusServiceUnavailable, "empty", "POST /v1/query", `{"package":{"purl":"pkg:npm/package-1@1.0.0"}}`)
		expectAbsent(t, front.await(t, map[string]float64{consensusLag: 0, `stage_workers{stage="consensus"}`: 0}), "corpus_age", "batch_")
		if taken := hub.Try("", "run", "relay", "--health-listen", strings.TrimPrefix(string(front), "http://")); taken.Code != 2 || !strings.Contains(taken.Stderr, "--health-listen") {
			t.Errorf("a taken address: %+v", taken)
		}
	})

	step("the API's metrics are a read, and its probes are open", func(t *testing.T) {
		proxied := []string{"Via", "proxy"}
		for _, c := range []struct {
			url     string
			headers []string
			status  int
		}{
			{api.URL + "/metrics", nil, http.StatusOK},
			{api.URL + "/metrics", proxied, http.StatusUnauthorized},
			{api.URL + "/metrics", []string{"Authorization", "Bearer wrong"}, http.StatusUnauthorized},
			{api.URL + "/metrics", append(proxied, "Authorization", "Bearer "+api.Token), http.StatusOK},
			{api.URL + "/healthz", proxied, http.StatusOK},
			{string(front) + "/metrics", proxied, http.StatusOK},
			{string(front) + "/api/vulnerabilities/v1/status", nil, http.StatusNotFound},
		} {
			if reply := hubtest.Get(t, c.url, c.headers...); reply.Status != c.status {
				t.Errorf("%s with %q: got %d, want %d", c.url, c.headers, reply.Status, c.status)
			}
		}
	})

	watched := filepath.Join(t.TempDir(), "all.zip")
	Must(t, os.Rename(feed(t, 9, 1), watched))
	early := healthOf(hub.Start("run", "connector", "normalize", "fact-write", "relay", "--watch", "osv="+watched, "--watch-every", "1s", "--source-budget", "osv=1TiB"))
	prometheus := hubtest.StartPrometheus(t, string(front), string(early))
	rules := alertRules(t)

	step("a stage with no worker has its exact lag", func(t *testing.T) {
		early.awaitReadiness(t, allWell)
		front.awaitReadiness(t, answers)
		facts := Value[float64](t, hub.DB, `SELECT count(*) FROM facts`)
		front.await(t, map[string]float64{consensusLag: facts, `stage_workers{stage="consensus"}`: 0, `stage_workers{stage="normalize"}`: 1})
		Eventually(t, "both processes report it, and the alert counts it once", func() bool {
			firing := prometheus.Query(t, rules["VulnstreamStageWithoutWorker"].Expr)
			return len(prometheus.Query(t, "vulnstream_"+consensusLag+" > 0")) == 2 && len(firing) == 1 && firing[0].Value == facts
		})
	})

	step("a bulk load is seen to wait for it", func(t *testing.T) {
		front.awaitAbove(t, `stage_lag_seconds{stage="consensus",stream="VULN_FACTS"}`, 2)
		Must(t, os.Rename(feed(t, 30, 2), watched))
		early.awaitAbove(t, `connector_waiting_seconds_total{source="osv"}`, 0)
	})

	consensus := hub.Start("run", "consensus", "publication")
	late := healthOf(consensus)
	var heads map[string]streams.Position
	step("writes are counted as they commit", func(t *testing.T) {
		Eventually(t, "the load has drained", func() bool {
			status := hubtest.Call[query.Status](api, "GET /status", "")
			heads = map[string]streams.Position{}
			for _, s := range status.Streams {
				heads[s.Stream] = s.Head
			}
			return status.Totals.Derived == 30 && !slices.ContainsFunc(status.Stages, func(s query.StageStatus) bool { return s.LagEvents > 0 })
		})
		facts, observations := float64(heads["VULN_FACTS"].Seq), Value[float64](t, hub.DB, `SELECT count(*) FROM observations`)
		got := early.await(t, map[string]float64{
			`writes_actual_total{stage="connector"}`: observations, `writes_actual_total{stage="normalize"}`: observations, `writes_actual_total{stage="fact-write"}`: facts,
		})
		if attempted := got[`writes_attempted_total{stage="fact-write"}`]; attempted <= facts {
			t.Errorf("%v facts were compared and %v written, though some were unchanged", attempted, facts)
		}
		late.await(t, map[string]float64{`batch_events_total{stage="consensus"}`: facts, `writes_actual_total{stage="consensus"}`: float64(heads["VULN_CONSENSUS"].Seq)})
		hub.Do("publish")
		front.await(t, map[string]float64{consensusLag: 0, "corpus_lag_events": 0, `source_failing{source="osv"}`: 0, `relay_lag_events{stream="VULN_FACTS"}`: 0})
	})

	step("subscribers, lost leases and requests show, and no path becomes a label", func(t *testing.T) {
		behind := heads["VULN_FACTS"]
		behind.Seq -= 3
		hubtest.Call[streams.Consumer](api, "PUT /streams/VULN_FACTS/consumers/table", string(canonical.Encode(behind)))
		api.Try("GET /vulnerabilities/CVE-1999-1", "")
		api.Try("GET /CVE-1999-1", "")
		got := front.await(t, map[string]float64{
			`subscriber_lag_events{stream="VULN_FACTS",subscriber="table"}`:                            3,
			`http_requests_total{code="404",route="GET /api/vulnerabilities/v1/vulnerabilities/{id}"}`: 1,
		})
		if names := strings.Join(slices.Collect(maps.Keys(got)), "\n"); strings.Contains(names, "CVE-") {
			t.Errorf("a path is among:\n%s", names)
		}
		Exec(t, hub.DB, `UPDATE leases SET worker = NULL, token = token + 1 WHERE job = 'normalize'`)
		early.awaitAbove(t, `leases_lost_total{role="normalize"}`, 15)
	})

	step("Grafana's queries and the alerts fit the live metrics", func(t *testing.T) {
		checkExposition(t, hubtest.Get(t, string(front)+"/metrics").Body)
		checkExposition(t, hubtest.Get(t, string(early)+"/metrics").Body)
		checkPanels(t, prometheus)
		checkRules(t, prometheus, rules)
	})

	// The variable is that of up's --watch, which status must pass over.
	hub.Env = append(hub.Env, "VULNSTREAM_WATCH=osv="+watched)
	remote := hub.Start("status", "--watch", "--refresh", "1s", "--json", "--server", api.URL)
	local := hub.Start("status", "--watch", "--refresh", "1s")
	step("status keeps watching", func(t *testing.T) {
		pulse, err := canonical.Decode[query.Pulse]([]byte(remote.Await(`^(\{.*)\n\{.*\n`)))
		if Must(t, err); len(pulse.Consumers) != 1 || pulse.Streams[0].Unrelayed == nil {
			t.Errorf("got %+v", pulse)
		}
		local.Await(`(?s)STAGE.*VULN_FACTS +\w+ +\d+ +0 .*\ntable .*\n\n20\S+Z .*STAGE`)
		if wrong := hub.Try("", "status", "--watch", "--server", api.URL, "--token", "wrong"); wrong.Code != 2 {
			t.Errorf("a wrong token: %+v", wrong)
		}
	})

	step("without NATS only the API is ready, and the relay's lag is unknown", func(t *testing.T) {
		hub.NATS.Stop()
		early.awaitReadiness(t, `{"ready":false,"process":"ok","postgres":"ok","nats":"unavailable"}`)
		front.awaitReadiness(t, `{"ready":true,"process":"ok","postgres":"ok","nats":"unavailable","api":"ok"}`)
		expectAbsent(t, front.await(t, map[string]float64{`server_up{server="nats"}`: 0, consensusLag: 0}), "relay_lag")
		starting := healthOf(hub.Start("run", "relay"))
		starting.awaitReadiness(t, `{"ready":false,"process":"starting","nats":"unavailable"}`)
		hub.NATS.Start()
		starting.awaitReadiness(t, allWell)
		early.awaitReadiness(t, allWell)
	})

	step("without PostgreSQL nothing is ready, and no lag is zero", func(t *testing.T) {
		admin, name := Connect(t, DatabaseURL(t)), hub.DB.Config().ConnConfig.Database
		Exec(t, admin, "ALTER DATABASE "+name+" ALLOW_CONNECTIONS false")
		Exec(t, admin, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = $1`, name)
		early.awaitReadiness(t, `{"ready":false,"process":"ok","postgres":"unavailable","nats":"ok"}`)
		front.awaitReadiness(t, `{"ready":false,"process":"ok","postgres":"unavailable","nats":"ok","api":"unavailable"}`)
		expectAbsent(t, front.await(t, map[string]float64{`server_up{server="postgres"}`: 0}), "stage_", "relay_", "source", "intake", "rebuild")
		t.Run("which is an alert", func(t *testing.T) {
			Eventually(t, "it holds", func() bool { return len(prometheus.Query(t, rules["VulnstreamHubUnreadable"].Expr)) == 1 })
		})
		remote.Await(`could not be read`)
		local.Await(`could not be read`)

		Exec(t, admin, "ALTER DATABASE "+name+" ALLOW_CONNECTIONS true")
		front.awaitReadiness(t, answers)
		remote.Await(`could not be read.*\n\{`)
		local.Await(`(?s)could not be read.*STAGE`)
		if code := local.Stop(); code != 0 || strings.Contains(local.Output(), "\x1b") {
			t.Errorf("the watch ended with %d, after %q", code, local.Output())
		}
	})

	step("a hub that is rebuilding, or has lost its facts, is not ready", func(t *testing.T) {
		hub.DB.Reset()
		consensus.Stop() // which would finish the rebuild
		Exec(t, hub.DB, `UPDATE settings SET rebuilds_started = rebuilds_started + 1`)
		front.awaitReadiness(t, `{"ready":false,"process":"ok","postgres":"ok","nats":"ok","api":"rebuilding"}`)
		front.await(t, map[string]float64{"rebuilding": 1, "rebuild_needed": 0})
		Exec(t, hub.DB, `TRUNCATE facts`)
		front.awaitReadiness(t, `{"ready":false,"process":"ok","postgres":"ok","nats":"ok","api":"needs-rebuild"}`)
		front.await(t, map[string]float64{"rebuild_needed": 1})
	})
}
