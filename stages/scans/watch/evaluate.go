package watch

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/crashpoint"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

// job is one image's part in an evaluation: some or all of its components, with their stored findings.
type job struct {
	*watched.Image
	components []watched.Component
	stored     []watched.Finding
	// whole is set if the components are all there are. spreads is set if the news bears on the others too.
	whole, spreads bool
	causeOf        func(*watched.Body) scan.Cause
}

// evaluateNext evaluates the whole of the image that is next due, and reports whether there was one.
func (w *worker) evaluateNext(ctx context.Context) (bool, error) {
	image, err := watched.NextDue(ctx, w.Pool, w.held.Partitions)
	if image == nil {
		return false, err
	}
	if image.Matcher == watched.Unindexed { // with no components, all its findings would seem to be gone
		return true, w.commit(ctx, func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) error {
			return image.Failed(ctx, tx, "its SBOM can no longer be read: submit a new one", image.Cause)
		})
	}
	j := &job{Image: image, whole: true, causeOf: always(image.Cause)}
	if j.components, err = image.Components(ctx, w.Pool); err != nil {
		return false, err
	}
	if j.stored, err = image.Findings(ctx, w.Pool); err != nil {
		return false, err
	}
	return true, w.evaluate(ctx, []*job{j})
}

// evaluate brings the jobs' findings in line with the hub. Tenants that have no policy share a request.
func (w *worker) evaluate(ctx context.Context, jobs []*job) error {
	owners := map[scan.Tenant]bool{}
	for _, j := range jobs {
		owners[j.Tenant] = true
	}
	policies, err := tenants.Policies(ctx, w.Pool, slices.Collect(maps.Keys(owners))...)
	if err != nil {
		return err
	}
	groups := map[scan.Tenant][]*job{}
	for _, j := range jobs {
		var owner scan.Tenant
		if p, has := policies[j.Tenant]; has {
			owner, j.Enclosed = j.Tenant, j.Enclosed || j.Policy == nil || *j.Policy != p.Revision
		}
		groups[owner] = append(groups[owner], j)
	}
	for owner, group := range groups {
		if err := w.evaluateUnder(ctx, policies[owner], group); err != nil {
			return err
		}
	}
	return nil
}

// evaluateUnder answers all of an image's components from one snapshot. What the hub
// refuses as too much is halved, and an image that it refuses alone holds up no other.
func (w *worker) evaluateUnder(ctx context.Context, policy tenants.Policy, jobs []*job) error {
	found, err := w.ask(ctx, policy.Policy, jobs)
	if refusal, ok := errors.AsType[*hubclient.Problem](err); ok && slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge}, refusal.Status) {
		if half := len(jobs) / 2; half > 0 {
			if err := w.evaluateUnder(ctx, policy, jobs[:half]); err != nil {
				return err
			}
			return w.evaluateUnder(ctx, policy, jobs[half:])
		}
		w.Log.Warn("the hub refuses to match an image", "stream", jobs[0].Tenant.Stream(), "error", err)
		return w.commit(ctx, func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) error {
			return jobs[0].Failed(ctx, tx, refusal.Detail, jobs[0].causeOf(nil))
		})
	} else if err != nil {
		return err
	}

	out := ledger{now: w.Now(), mayLackKnowledge: sync.OnceValue(func() bool { return found.unfinished || !w.settled(ctx) })}
	rechecks, provisional := map[watched.Recheck]bool{}, map[*job]bool{}
	for i, j := range jobs {
		if provisional[j] = out.compare(j, found.verdicts[i]) || found.unfinished; provisional[j] && !j.whole {
			for _, v := range found.verdicts[i] {
				for _, p := range v.products() {
					rechecks[watched.Recheck{Partition: j.Partition, Product: p}] = true
				}
			}
		}
	}
	if out.findings.Empty() && len(rechecks) == 0 && !slices.ContainsFunc(jobs, func(j *job) bool { return j.whole || j.spreads }) {
		return nil
	}
	crashpoint.Reach(watched.Stage, crashpoint.Prepared)
	return w.record(ctx, &out, func(ctx context.Context, tx pgx.Tx) (err error) {
		for i, j := range jobs {
			if j.whole {
				enclosed := slices.ContainsFunc(found.verdicts[i], func(v *verdict) bool { return v.Enclosed })
				err = j.Evaluated(ctx, tx, policy.Revision, enclosed, provisional[j], uncovered(found.verdicts[i]))
			} else if j.spreads {
				err = j.Schedule(ctx, tx, j.causeOf(nil))
			}
			if err != nil {
				return err
			}
		}
		return watched.AddRechecks(ctx, tx, rechecks)
	})
}

// record commits findings with their events, and whatever else more writes.
func (w *worker) record(ctx context.Context, l *ledger, more func(context.Context, pgx.Tx) error) error {
	defer scans.Ring(w.Worker)
	return w.commit(ctx, func(ctx context.Context, tx pgx.Tx, out *outbox.Batch) error {
		out.Take(&l.events)
		if err := l.findings.Write(ctx, tx); err != nil {
			return err
		}
		return more(ctx, tx)
	})
}
