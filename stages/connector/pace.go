package connector

import (
	"context"
	"slices"
	"time"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/meter"
)

// A bulk load leaves each later stage at most what that stage applied in the
// last half second, so a small, urgent pass never queues behind much. The age
// of a backlog would tell too late: a million records are observed in seconds.
const (
	// paceWindow is the time over which a stage's rate is taken.
	paceWindow = 2 * time.Second
	// backlogTime is how much work, at that rate, a stage may have before it.
	backlogTime = time.Second / 2
	// backlogFloor is how many events a partition may always have waiting.
	backlogFloor = 2
)

// pace is the lags that a pass has seen in the last paceWindow, oldest first.
type pace []reading

type reading struct {
	at   time.Time
	lags []pipeline.Lag
}

// behind notes the lags, and reports whether a stage has more than it will soon have done, or has stood still.
func (p *pace) behind(now reading, floor uint64) bool {
	for len(*p) > 1 && now.at.Sub((*p)[1].at) > paceWindow {
		*p = (*p)[1:]
	}
	*p = append(*p, now)
	then := (*p)[0]
	share := backlogTime.Seconds() / max(now.at.Sub(then.at), backlogTime).Seconds()
	return slices.ContainsFunc(now.lags, func(lag pipeline.Lag) bool {
		applied := 0.0
		for _, old := range then.lags {
			if old.Stage == lag.Stage && old.Stream == lag.Stream && old.Epoch == lag.Epoch {
				applied = float64(lag.Head-lag.Events) - float64(old.Head-old.Events)
			}
		}
		return lag.Age > paceWindow || lag.Events > floor && float64(lag.Events) > applied*share
	})
}

// yield waits while a stage downstream is behind.
func (g *generation) yield(ctx context.Context) error {
	var start time.Time
	return pipeline.Poll(ctx, func() (bool, error) {
		lags, err := pipeline.Lags(ctx, g.Pool)
		if !start.IsZero() {
			g.WaitedSeconds += time.Since(start).Seconds()
			meter.From(ctx).Waited(g.Source, time.Since(start))
		}
		start = time.Now()
		lags = slices.DeleteFunc(lags, func(lag pipeline.Lag) bool { return !slices.Contains(g.Downstream, lag.Stage) })
		return err == nil && !g.pace.behind(reading{start, lags}, backlogFloor*uint64(g.Partitions)), err
	})
}
