package pipeline

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOtherWorkersEventsMoveCheckpointsAndTakeNoRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		deliveries, batches := make(chan delivery, 100), make(chan batch)
		go collect(t.Context(), Limits{Events: 5, Bytes: BatchBytes}, deliveries, batches)
		start := time.Now()
		expect := func(wanted, seen int) {
			t.Helper()
			synctest.Wait()
			if b := <-batches; len(b.events) != wanted || b.seen != seen || time.Since(start) > 0 {
				t.Errorf("got %d events of %d seen after %s, want %d of %d at once", len(b.events), b.seen, time.Since(start), wanted, seen)
			}
		}
		for i := range 20 {
			deliveries <- delivery{wanted: i%4 == 3, more: true}
		}
		expect(5, 20)
		for range 6 {
			deliveries <- delivery{more: true}
		}
		expect(0, 6)
	})
}
