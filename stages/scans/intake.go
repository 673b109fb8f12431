package scans

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/packed"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// Desk is all that one tenant can do. Nothing that it is given can name another.
type Desk struct {
	// Runner is on the tenants' database, and needs no bus and no lease.
	pipeline.Runner
	Hub    hubclient.Client
	Tenant scan.Tenant
}

func (d Desk) write(ctx context.Context, apply pipeline.Apply) error {
	if err := tenants.Ensure(ctx, d.Pool, d.Tenant); err != nil {
		return err
	}
	defer Ring(d.Worker)
	return d.Transact(ctx, apply)
}

// Submit makes one attempt. An SBOM that cannot be read is not an error: the attempt
// is stored as failed, nothing is published, and the target's last good scan stays watched.
func (d Desk) Submit(ctx context.Context, s scan.Submission) (r scan.Receipt, err error) {
	evidence, warnings, unreadable := s.Evidence(d.Tenant)
	r = scan.Receipt{Components: evidence.Components.Total, Warnings: warnings}
	r.Attempt = scan.Attempt{ScanID: strings.ToLower(rand.Text()), Target: evidence.Target, State: scan.Succeeded}
	var sbom []byte
	if unreadable != nil {
		r.State, r.Error = scan.Failed, text.Line(unreadable.Error())
	} else {
		sbom = packed.Pack(s.SBOM)
	}
	err = d.write(ctx, func(ctx context.Context, tx pgx.Tx, out *outbox.Batch) (err error) {
		var head tenants.Head
		if head, r.At, err = tenants.Lock(ctx, tx, d.Tenant, r.Name()); err != nil {
			return err
		}
		// The same scan has succeeded again, as when a client retries, and only its first success is news.
		if r.Unchanged = unreadable == nil && head.Generation == evidence.Generation(); r.Unchanged {
			r.ScanID = head.ScanID
		}
		if err := tenants.Note(ctx, tx, d.Tenant, r.Attempt); err != nil || unreadable != nil || r.Unchanged {
			return err
		}
		evidence.ScanID, evidence.Updated = r.ScanID, r.At
		feed := topology.Feed(d.Tenant)
		e := topology.FeedEvent(feed, scan.TypeCompleted, evidence)
		out.Append(feed, e)
		return tenants.Promote(ctx, tx, &evidence, packed.Pack(e.Data), sbom)
	})
	return r, err
}

// Delete removes an image or a project with all its attempts, or returns tenants.ErrNoScan. Its findings are then resolved.
func (d Desk) Delete(ctx context.Context, t scan.Target) error {
	return d.write(ctx, func(ctx context.Context, tx pgx.Tx, out *outbox.Batch) (err error) {
		if _, _, err := tenants.Lock(ctx, tx, d.Tenant, t.Name()); err != nil {
			return err
		}
		if t.Image, err = tenants.Delete(ctx, tx, d.Tenant, t.Name()); t.Image != "" {
			feed := topology.Feed(d.Tenant)
			out.Append(feed, topology.FeedEvent(feed, scan.TypeDeleted, scan.Deleted{Tenant: d.Tenant, Target: t}))
		}
		return err
	})
}

// ErrBadPolicy marks an error that lies in a policy.
var ErrBadPolicy = errors.New("the policy is refused")

// SetPolicy replaces the tenant's whole policy, and returns it. All its images are then evaluated again.
func (d Desk) SetPolicy(ctx context.Context, p scan.Policy) (tenants.Policy, error) {
	names, err := p.Check()
	if err != nil {
		return tenants.Policy{}, fmt.Errorf("%w: %w", ErrBadPolicy, err)
	}
	if err := d.write(ctx, func(ctx context.Context, tx pgx.Tx, out *outbox.Batch) error {
		revision, err := tenants.SavePolicy(ctx, tx, d.Tenant, p, names)
		if feed := topology.Feed(d.Tenant); revision > 0 {
			out.Append(feed, topology.FeedEvent(feed, scan.TypePolicyChanged, scan.PolicyChanged{Tenant: d.Tenant, Revision: revision}))
		}
		return err
	}); err != nil {
		return tenants.Policy{}, err
	}
	return d.Policy(ctx)
}

// Policy returns the tenant's.
func (d Desk) Policy(ctx context.Context) (tenants.Policy, error) {
	policies, err := tenants.Policies(ctx, d.Pool, d.Tenant)
	return policies[d.Tenant], err
}
