package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/sourcegraph/conc/panics"
)

// Worker is a process's means of holding leases.
type Worker struct {
	Pool *pgxpool.Pool
	Log  hclog.Logger
	// Process names the worker to operators.
	Process string
	// TTL is how long a silent worker keeps its leases.
	TTL time.Duration
	// Standby workers share a job only while it has no regular worker.
	Standby bool
	// Turn says which worker, in order of joining, is the first to take a partition that does not divide evenly.
	// Jobs of one partition spread over processes if their turns differ.
	Turn int
	// Bell, if set, tells a job's workers of a change at once. Without it they notice at their next beat.
	Bell Bell
}

// Bell carries hints between processes, over the bus that their work needs. Any may be lost.
type Bell interface {
	Connected() bool
	Wake(topic string)
	Wakes(topic string) (wakes <-chan struct{}, unsubscribe func(), err error)
}

func (w Worker) beat() time.Duration { return w.TTL / 10 }

// Patrol is the pause between looks for what only a failure leaves undone, such as work whose wake was lost.
func (w Worker) Patrol() time.Duration { return min(w.TTL/3, 3*time.Second) }

// grace is how long a rebalance waits for the step in hand.
func (w Worker) grace() time.Duration { return w.TTL / 4 }

// Work runs under a set of leases. Its context ends when that set changes.
type Work func(ctx context.Context, held Held) error

// ErrResign ends Share instead of a retry, if an error from Work wraps it.
var ErrResign = errors.New("this worker must stop")

// standbyTries is how often a standby meets the same failure before it gives up. Someone is waiting for it.
const standbyTries = 8

// Share runs work on an even share of the job's partitions until ctx ends. It
// starts work afresh whenever its own share changes, and at the beat after any failure.
func (w Worker) Share(ctx context.Context, job string, partitions int, work Work) error {
	m, changes, leave := w.join(ctx, job, partitions)
	defer leave()
	var current *session
	defer func() { current.stop() }()
	var lastFailure string
	var repeats int

	for joined, onBeat := false, false; ; {
		// One that is cut off from the bus alone could renew for ever, and do nothing.
		m.Standby = w.Standby || w.Bell != nil && !w.Bell.Connected()
		held, err := m.settle(ctx, onBeat, current, func(v view) int { return v.share })
		if err == nil && !joined {
			joined = true
			m.ring()
		}
		if err != nil {
			m.warn(ctx, "cannot renew the leases", err)
		} else if !current.runs(held) {
			current.yield(held, m.grace())
			current = start(ctx, held, work)
		}
		pause := m.nextBeat()
		onBeat = false
		select {
		case <-pause:
			onBeat = true
			continue
		case <-changes:
			continue
		case <-ctx.Done():
			return nil
		case <-current.ended():
		}
		if failure := fmt.Sprint(current.err); failure != lastFailure {
			lastFailure, repeats = failure, 0
		}
		if repeats++; errors.Is(current.err, ErrResign) || w.Standby && repeats >= standbyTries {
			return fmt.Errorf("%s: %w", job, current.err)
		}
		if repeats == 1 || !w.Standby {
			m.warn(ctx, "will start again from the last commit", current.err)
		}
		current = nil
		select {
		case <-pause:
		case <-ctx.Done():
			return nil
		}
	}
}

// Hold waits for the job's only lease, runs work once under it, and returns
// work's result, or ErrLost.
func (w Worker) Hold(ctx context.Context, job string, work Work) error {
	m, changes, leave := w.join(ctx, job, 1)
	defer leave()
	var current *session
	defer func() { current.stop() }()

	for waiting := false; ; waiting = true {
		held, err := m.settle(ctx, false, current, func(view) int { return 1 })
		switch {
		case err != nil && current == nil:
			return err
		case err != nil:
			m.warn(ctx, "cannot renew the lease", err)
		case current != nil && !current.held.equal(held):
			return ErrLost
		case current == nil:
			if current = start(ctx, held, work); current == nil && !waiting {
				w.Log.Warn("waiting for another worker's lease", "job", job)
			}
		}
		select {
		case <-time.After(m.beat()):
		case <-changes:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-current.ended():
			return current.err
		}
	}
}

// settle renews, moves towards the wanted number of partitions, and returns
// what is then held. It stops the session before giving any up.
func (m member) settle(ctx context.Context, onBeat bool, current *session, want func(view) int) (Held, error) {
	// A renewal that was cancelled could still land after the member has left,
	// and keep its leases from everyone until they expire.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.TTL)
	defer cancel()
	v, err := m.renew(ctx, onBeat)
	if err != nil {
		return Held{}, err
	}
	switch have, due := len(v.held.Partitions), want(v); {
	case have > due:
		current.yield(v.held, m.grace())
		err = m.release(ctx, v.held.Partitions[due:])
	case have < due && v.free > 0:
		err = m.claim(ctx, due-have)
	default:
		return v.held, nil
	}
	if err != nil && !errors.Is(err, errBlocked) {
		return Held{}, err
	}
	v, err = m.renew(ctx, false)
	return v.held, err
}

func (m member) warn(ctx context.Context, message string, err error) {
	if ctx.Err() == nil && err != nil && !errors.Is(err, context.Canceled) {
		m.Log.Warn(message, "job", m.job, "error", err)
	}
}

// session is one run of Work. A nil session is one that holds nothing.
type session struct {
	held    Held
	cancel  context.CancelFunc
	done    chan struct{}
	err     error
	stopped bool
}

func start(ctx context.Context, held Held, work Work) *session {
	if len(held.Partitions) == 0 {
		return nil
	}
	held.busy = make(chan struct{}, 1)
	s := &session{held: held, done: make(chan struct{})}
	ctx, s.cancel = context.WithCancel(ctx)
	go func() {
		defer close(s.done)
		defer s.cancel()
		if recovered := panics.Try(func() { s.err = work(ctx, held) }); recovered != nil {
			s.err = errors.Join(ErrResign, recovered.AsError())
		}
	}()
	return s
}

func (s *session) runs(held Held) bool { return s != nil && !s.stopped && s.held.equal(held) }

func (s *session) ended() <-chan struct{} {
	if s == nil {
		return nil
	}
	return s.done
}

// yield stops the session, first letting it finish its step if that can still commit under what is now held.
func (s *session) yield(now Held, grace time.Duration) {
	if s != nil && s.held.within(now) {
		select {
		case s.held.busy <- struct{}{}:
		case <-s.done:
		case <-time.After(grace):
		}
	}
	s.stop()
}

func (s *session) stop() {
	if s != nil {
		s.stopped = true
		s.cancel()
		<-s.done
	}
}
