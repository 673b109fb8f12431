package hubtest

import (
	"net/url"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/pipeline/postgres/private"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// Watching returns a hub on shared servers, with a database for its tenants.
func Watching(tb testing.TB) (*Hub, *pgxpool.Pool) {
	tb.Helper()
	return watching(tb, pipelinetest.DatabaseURL(tb), pipelinetest.DatabaseURL(tb))
}

// WatchingApart is Watching on a PostgreSQL of its own, for a test whose many processes would use up the others' connections.
func WatchingApart(tb testing.TB) (*Hub, *pgxpool.Pool) {
	tb.Helper()
	cluster, err := private.Open(tb.Context(), filepath.Join(tb.TempDir(), "postgres"), nil)
	pipelinetest.Must(tb, err)
	tb.Cleanup(func() { pipelinetest.Must(tb, cluster.Close()) })
	for _, name := range []string{"hub", "scans"} {
		_, err := cluster.Config(tb.Context(), name)
		pipelinetest.Must(tb, err)
	}
	return watching(tb, cluster.URL("hub"), cluster.URL("scans"))
}

func watching(tb testing.TB, hubURL, scansURL string) (*Hub, *pgxpool.Pool) {
	tb.Helper()
	h := OnDatabase(tb, hubURL)
	h.Env = append(h.Env, "VULNSTREAM_SCANS_POSTGRES_URL="+scansURL)
	return h, pipelinetest.Connect(tb, scansURL)
}

// AsTenant returns the API with a new token of a tenant's, which has every scope that such a token can.
func (h *Hub) AsTenant(a API, tenant string) API {
	h.tb.Helper()
	a.Token = h.Do("token", "create", "--scope=scan,scan-feed", "--tenant", tenant)
	return a
}

// FeedAfter returns the events of the caller's feed from a sequence to the head, whatever its epoch.
func (a API) FeedAfter(seq uint64) (events []streams.Envelope) {
	a.tb.Helper()
	for state := Call[streams.State](a, "GET /scans/feed", ""); seq < state.Head; {
		page := Call[streams.Page](a, "GET /scans/feed/events?"+url.Values{"epoch": {state.Epoch}, "after": {strconv.FormatUint(seq, 10)}}.Encode(), "")
		events, seq = append(events, page.Events...), page.Next
	}
	return events
}

// WatchIsIdle reports whether the findings stage has read every feed, and has no evaluation to make or to repeat.
func WatchIsIdle(tb testing.TB, scans *pgxpool.Pool) bool {
	tb.Helper()
	partitions := make([]int, tenants.Partitions)
	for i := range partitions {
		partitions[i] = i
	}
	agenda, err := watched.ReadAgenda(tb.Context(), scans, partitions, time.Now())
	pipelinetest.Must(tb, err)
	return !agenda.Due && !agenda.Unsure && len(agenda.Unread)+len(agenda.Expired) == 0
}

// AwaitFindings waits until the hub has nothing in flight, and the tenants' findings reflect all that it has done.
func AwaitFindings(tb testing.TB, scans *pgxpool.Pool, of ...API) {
	tb.Helper()
	anyone := of[0]
	anyone.Token = ""
	pipelinetest.Eventually(tb, "the hub is settled", func() bool {
		return Call[streams.State](anyone, "GET /streams/"+topology.Consensus.Name, "").Settled
	})
	pipelinetest.Eventually(tb, "the findings are current", func() bool {
		if !WatchIsIdle(tb, scans) {
			return false
		}
		for _, tenant := range of {
			if lag := Call[scan.ListPage](tenant, "GET /scans?limit=1", "").Lag; lag == nil || *lag > 0 {
				return false
			}
		}
		return WatchIsIdle(tb, scans)
	})
}

// Send is Try for a whole path, as the OpenAPI document has it.
func Send(a API, method, path, body string, headers ...string) Reply {
	a.tb.Helper()
	return a.send(method, a.URL+path, body, headers)
}
