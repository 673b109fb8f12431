// Package scans takes tenants' SBOMs and policies, and answers on their findings. Its
// parts keep those current (watch) and deliver their events (webhook). All of them work on the
// tenants' database, and know the hub only through its API.
package scans

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/vulnstream/vulnstream/pipeline/lease"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// Name is the role's.
const Name = "scans"

// Inputs returns the hub's streams that findings follow.
func Inputs() []streams.Stream { return []streams.Stream{topology.Consensus, topology.Advisories} }

// Match asks the hub, and checks that every component has its result.
func Match(ctx context.Context, hub hubclient.Client, request match.Request) (match.Answer, error) {
	answer, err := hubclient.Call[match.Answer](ctx, hub, http.MethodPost, "/match", canonical.Encode(request))
	if err == nil && len(answer.Results) != len(request.Components) {
		err = fmt.Errorf("the answer is not a hub's: it has %d results for %d components", len(answer.Results), len(request.Components))
	}
	return answer, err
}

// Ring hints to all who Listen that the tenants' database has changed. It names no tenant.
func Ring(w lease.Worker) {
	if w.Bell != nil {
		w.Bell.Wake(Name)
	}
}

// Listener waits for a Ring.
type Listener struct {
	rings <-chan struct{}
	pause time.Duration
	// Close ends the listening.
	Close func()
}

// Listen starts to listen. Without a bell there is only a short pause to wait for.
func Listen(w lease.Worker) (l Listener, err error) {
	if w.Bell == nil {
		return Listener{pause: 200 * time.Millisecond, Close: func() {}}, nil
	}
	l.pause = w.Patrol()
	l.rings, l.Close, err = w.Bell.Wakes(Name)
	return l, err
}

// Await returns after a Ring since the last call, or after a pause, since a ring may be lost.
func (l Listener) Await(ctx context.Context) error {
	select {
	case <-l.rings:
	case <-time.After(l.pause):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
