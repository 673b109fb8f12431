package api

import (
	"context"
	"sync"
	"time"

	"github.com/vulnstream/vulnstream/schema/scan"
)

// The most requests that wait on one tenant's feed, and on all. The rest of the connections stay free for other work.
const (
	maxFollowingPerTenant = 64
	maxFollowing          = maxConnections / 2
)

// following keeps a tenant from using up the others' room to wait, or that of the hub's subscribers.
type following struct {
	all turns
	mu  sync.Mutex
	own map[scan.Tenant]turns
}

func (f *following) of(t scan.Tenant) tenantTurns {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.own == nil {
		f.own = map[scan.Tenant]turns{}
	}
	if f.own[t] == nil {
		f.own[t] = make(turns, maxFollowingPerTenant)
	}
	return tenantTurns{f.own[t], f.all}
}

// tenantTurns needs room in both.
type tenantTurns struct{ own, all turns }

func (t tenantTurns) take(ctx context.Context, patience time.Duration) error {
	if err := t.own.take(ctx, patience); err != nil {
		return err
	}
	err := t.all.take(ctx, patience)
	if err != nil {
		t.own.give()
	}
	return err
}

func (t tenantTurns) give() {
	t.all.give()
	t.own.give()
}
