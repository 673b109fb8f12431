package subscriber

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// Scans returns a tenant's feed. It is read over HTTP, with a token of that tenant that has the scan-feed scope.
func Scans(tenant scan.Tenant) streams.Stream {
	parsed, err := scan.ParseTenant(string(tenant))
	if err != nil {
		return streams.Stream{} // which Run refuses
	}
	return topology.Feed(parsed)
}

// tenantOf returns the tenant whose feed a stream is, or none.
func tenantOf(s streams.Stream) scan.Tenant {
	encoded, isFeed := strings.CutPrefix(s.Name, scan.StreamPrefix)
	if id, err := hex.DecodeString(encoded); isFeed && err == nil {
		return scan.Tenant(id)
	}
	return ""
}

// feedDecoders has an entry for each known type of a tenant's feed.
var feedDecoders = map[string]func(*Event) error{
	scan.TypeCompleted:       func(e *Event) error { return into(&e.Completed, e) },
	scan.TypeDeleted:         func(e *Event) error { return into(&e.Deleted, e) },
	scan.TypePolicyChanged:   func(e *Event) error { return into(&e.Policy, e) },
	scan.TypeFindingOpened:   func(e *Event) error { return into(&e.Finding, e) },
	scan.TypeFindingChanged:  func(e *Event) error { return into(&e.Finding, e) },
	scan.TypeFindingResolved: func(e *Event) error { return into(&e.Finding, e) },
}

// verify refuses a decoded event of another tenant, and evidence that does not add up.
func (e *Event) verify(own scan.Tenant) (err error) {
	switch {
	case e.Completed != nil:
		err = e.Completed.Verify(own)
	case e.Deleted != nil && e.Deleted.Tenant != own, e.Policy != nil && e.Policy.Tenant != own, e.Finding != nil && e.Finding.Tenant != own:
		err = scan.ErrForeignTenant
	}
	if err != nil {
		return fmt.Errorf("refuse %s at %s: %w", e.Stream, e.Position, err)
	}
	return nil
}

// Generations may be implemented by the Handler of a tenant's feed. It is then given no scan that its copy already has.
type Generations interface {
	// Generation returns the scan.Completed.Generation that the copy holds under a scan.Target.Name, or "".
	Generation(ctx context.Context, target string) (string, error)
}

// dropUnchanged compares each scan with what the copy will hold by then, so a return to an earlier one is kept.
func dropUnchanged(ctx context.Context, stored Generations, b *Batch) (err error) {
	held, kept := map[string]string{}, b.Events[:0]
	for _, e := range b.Events {
		if e.Deleted != nil {
			held[e.Deleted.Name()] = ""
		} else if c := e.Completed; c != nil {
			before, known := held[c.Name()]
			if !known {
				if before, err = stored.Generation(ctx, c.Name()); err != nil {
					return err
				}
			}
			if held[c.Name()] = c.Generation(); before == c.Generation() {
				b.Unchanged++
				continue
			}
		}
		kept = append(kept, e)
	}
	b.Events = kept
	return nil
}

// loadSnapshot replaces the copy with the tenant's current scans and open findings. Nothing else will do, since a
// feed's events need not reach back to its first scan. After an outage it goes on with the page that failed.
func (r *reader) loadSnapshot(ctx context.Context) error {
	for {
		request, cancel := context.WithTimeout(ctx, patience)
		page, err := r.Hub.Snapshot(request, r.sieve.tenant, r.cursor)
		cancel()
		if hubclient.Lasting(err) {
			r.cursor = ""
		}
		if err != nil {
			return err
		}
		batch, err := r.sieve.sift(page.Events)
		if err != nil {
			return final{err}
		}
		if r.cursor == "" {
			if err := r.reset(ctx, Checkpoint{}); err != nil {
				return err
			}
		}
		if batch.FromCorpus, r.cursor = true, page.NextCursor; r.cursor == "" {
			batch.Checkpoint = Checkpoint{Position: page.From, Whole: page.Settled && page.Head == page.From.Seq}
		}
		if err := r.apply(ctx, batch); err != nil || r.cursor == "" {
			return err
		}
	}
}
