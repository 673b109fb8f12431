package connector

import (
	"testing"
	"time"

	"github.com/vulnstream/vulnstream/pipeline"
)

// A producer that never tires must neither starve a stage nor bury it, whatever the stage's speed.
func TestABulkLoadKeepsTheBacklogNearHalfASecond(t *testing.T) {
	const floor, piece, steps, step = 32, 16, 600, 50 * time.Millisecond
	for _, perStep := range []uint64{1, 20, 500} {
		var p pace
		var lag pipeline.Lag
		var applied, deepest uint64
		for i := range steps {
			now := time.Unix(0, 0).Add(time.Duration(i) * step)
			for !p.behind(reading{now, []pipeline.Lag{lag}}, floor) {
				lag.Head, lag.Events = lag.Head+piece, lag.Events+piece
			}
			done := min(perStep, lag.Events)
			deepest, applied, lag.Events = max(deepest, lag.Events), applied+done, lag.Events-done
		}
		if most := max(floor, perStep*uint64(backlogTime/step)) + piece; deepest > most || applied < perStep*steps*9/10 {
			t.Errorf("at %d events a step the backlog reached %d (at most %d), and %d of %d were applied", perStep, deepest, most, applied, perStep*steps)
		}
	}
}
