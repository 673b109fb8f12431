package watch

import (
	"context"
	"time"

	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/gate"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// verdict is the hub's answer on one component, under a tenant's policy. Images that have the same share one.
type verdict struct {
	*match.Result
	asked match.Query
	// held are the findings to store, without their places and keys.
	held    []watched.Finding
	touches []watched.Product
}

func newVerdict(asked match.Query, r *match.Result) *verdict {
	v := &verdict{Result: r, asked: asked}
	hold := func(f *match.Finding, standing watched.Standing) {
		v.held = append(v.held, watched.Finding{Standing: standing, Body: watched.NewBody(scan.FindingOf(r, f))})
	}
	for i := range r.Findings {
		hold(&r.Findings[i], watched.Open)
	}
	for i := range r.Suppressed {
		if f := &r.Suppressed[i]; gate.IsIgnored(f) {
			hold(f, watched.Excepted)
		} else if f.Reason == match.Rejected {
			hold(f, watched.Rejected)
		}
	}
	return v
}

// products returns all on which the verdict rests.
func (v *verdict) products() []watched.Product {
	if v.touches == nil {
		part := match.Apart([]match.Query{v.asked})[0]
		for _, key := range append(part.Products, part.Around...) {
			v.touches = append(v.touches, watched.ProductOf(key))
		}
	}
	return v.touches
}

// uncovered counts an image's components in the gaps that a gate would not pass.
func uncovered(verdicts []*verdict) (n int) {
	var answer match.Answer
	var asked []match.Query
	for _, v := range verdicts {
		answer.Results, asked = append(answer.Results, *v.Result), append(asked, v.asked)
	}
	for _, gap := range scan.GapsOf(new(gate.Policy{}.Apply(asked, answer, time.Time{}))) {
		if !gap.Tolerated {
			n += gap.Components
		}
	}
	return n
}

// answers has a verdict for each component of each job, from one snapshot of the hub.
type answers struct {
	verdicts [][]*verdict
	// unfinished is set if the hub had work in flight.
	unfinished bool
}

// ask puts each distinct question once. A component is the same question in every image
// of which nothing is said, which makes an advisory on a popular package one small request.
func (w *worker) ask(ctx context.Context, policy scan.Policy, jobs []*job) (found answers, err error) {
	request := match.Request{VEX: policy.VEX, Trust: policy.Weights}
	places, shared := make([][]int, len(jobs)), map[string]int{}
	for i, j := range jobs {
		enclose, alone := func(*watched.Component, *match.Query) {}, j.whole || j.Enclosed
		if alone {
			if enclose, err = j.Enclose(); err != nil {
				return found, err
			}
		}
		for _, c := range j.components {
			place, asked := shared[c.Query]
			if alone || !asked {
				q, err := canonical.Decode[match.Query]([]byte(c.Query))
				if err != nil {
					return found, err
				}
				enclose(&c, &q)
				if place, request.Components = len(request.Components), append(request.Components, q); !alone {
					shared[c.Query] = place
				}
			}
			places[i] = append(places[i], place)
		}
	}
	answer, err := w.match(ctx, request)
	if err != nil {
		return found, err
	}
	ignores, err := policy.Ignores()
	if err != nil {
		return found, err
	}
	if len(ignores) > 0 {
		answer = gate.Policy{Ignores: ignores}.Apply(request.Components, answer, w.Now()).Answer
	}
	distinct := make([]*verdict, len(answer.Results))
	for i := range distinct {
		distinct[i] = newVerdict(request.Components[i], &answer.Results[i])
	}
	found = answers{verdicts: make([][]*verdict, len(jobs)), unfinished: answer.Pending > 0}
	for i := range jobs {
		for _, place := range places[i] {
			found.verdicts[i] = append(found.verdicts[i], distinct[place])
		}
	}
	return found, nil
}

// match waits for as long as the hub is away or rebuilding. No answer is no reason to change a finding.
func (w *worker) match(ctx context.Context, request match.Request) (match.Answer, error) {
	const longestPause = 2 * time.Second
	if len(request.Components) == 0 {
		return match.Answer{}, nil
	}
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		answer, err := scans.Match(ctx, w.Hub, request)
		if err == nil || hubclient.Lasting(err) || ctx.Err() != nil {
			return answer, err
		}
		if pause < longestPause && 2*pause >= longestPause {
			w.Log.Warn("findings wait for the hub", "error", err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return answer, context.Cause(ctx)
		}
	}
}

// settled reports whether the hub is known to be loaded, with nothing in flight.
func (w *worker) settled(ctx context.Context) bool {
	state, err := w.Hub.Stream(ctx, topology.Consensus.Name)
	return err == nil && state.Settled
}
