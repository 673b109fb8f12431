package pipeline_test

import (
	"slices"
	"testing"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/streams"
)

func TestAFloodIsReadFromTheOutboxOnceAndInOrder(t *testing.T) {
	t.Parallel()
	server := StartNATS(t)
	r := openBank(t, server.Bus())
	flood := slices.Repeat([]streams.Event{payment(deposits, 1, 1)}, 10*r.Limits.Events)
	stopRelay := Relay(t, r, deposits)
	Append(t, r, deposits, flood...)
	Relayed(t, r, deposits)
	stopRelay()

	// JetStream lacks the second flood, so only the outbox can have given it.
	Append(t, r, deposits, flood...)
	run(t, r, bank{}.stage(deposits))
	awaitCheckpoints(t, r, deposits, head(t, r, deposits))
	Eventually(t, "the stage is back on JetStream", func() bool {
		info, err := server.Stream(deposits).Info(t.Context())
		Must(t, err)
		return info.State.Consumers >= 3 // Relayed's, and the stage's two
	})
	Relay(t, r, deposits)
	Append(t, r, deposits, payment(deposits, 2, 1))
	awaitCheckpoints(t, r, deposits, head(t, r, deposits))
	if !Value[bool](t, r.Pool, `SELECT count(*) = $1 AND bool_and(seq = line) FROM ledger`, 2*len(flood)+1) {
		t.Error("the ledger is not the stream")
	}
}
