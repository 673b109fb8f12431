package lease

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/pipeline/crashpoint"
)

// gatherTime is how long the first member to wake on a beat waits for the others.
const gatherTime = 2 * time.Millisecond

var (
	// firstBeat is the same for all of a process's members, so that they wake together.
	firstBeat = time.Now()

	gatheringMu sync.Mutex
	gathering   = map[*pgxpool.Pool]*renewal{}
)

func (w Worker) nextBeat() <-chan time.Time {
	return time.After(w.beat() - time.Since(firstBeat)%w.beat())
}

// view is a job as one member saw it.
type view struct {
	held Held
	// share is how many partitions are this member's due.
	share int
	// free counts the partitions that no live worker holds.
	free int
}

// renewal is one round trip for any number of members. Each must ask for itself, so one that is stuck still expires.
type renewal struct {
	members []member
	// views and err are set once done is closed.
	views []view
	err   error
	done  chan struct{}
}

// renew keeps the member alive, and with it all of its leases, and looks around.
// On a beat it does so together with the process's other members.
func (m member) renew(ctx context.Context, onBeat bool) (view, error) {
	crashpoint.Reach(m.job, crashpoint.BeforeRenewal)
	r, place := &renewal{members: []member{m}, done: make(chan struct{})}, 0
	if onBeat {
		r, place = r.gather()
	}
	if place == 0 {
		r.err = r.send(ctx)
		close(r.done)
	}
	if <-r.done; r.err != nil {
		return view{}, r.err
	}
	m.expected.audit(ctx, r.views[place].held)
	return r.views[place], nil
}

// gather adds r's member to the renewal that is gathering, or else has others add themselves to r.
func (r *renewal) gather() (joined *renewal, place int) {
	pool := r.members[0].Pool
	gatheringMu.Lock()
	defer gatheringMu.Unlock()
	if open := gathering[pool]; open != nil {
		open.members = append(open.members, r.members[0])
		return open, len(open.members) - 1
	}
	gathering[pool] = r
	gatheringMu.Unlock()
	time.Sleep(gatherTime)
	gatheringMu.Lock()
	delete(gathering, pool)
	return r, 0
}

func (r *renewal) send(ctx context.Context) error {
	var ids, jobs, processes []string
	var standbys []bool
	var ttls []time.Duration
	for _, m := range r.members {
		ids, jobs, processes = append(ids, m.id), append(jobs, m.job), append(processes, m.Process)
		standbys, ttls = append(standbys, m.Standby), append(ttls, m.TTL)
	}
	var b pgx.Batch
	b.Queue(`
		INSERT INTO workers (id, job, process, standby, expires_at)
		SELECT id, job, process, standby, clock_timestamp() + ttl
		FROM unnest($1::text[], $2::text[], $3::text[], $4::boolean[], $5::interval[]) AS m (id, job, process, standby, ttl)
		ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, standby = excluded.standby`, ids, jobs, processes, standbys, ttls)
	// A lease that a newcomer takes between these reads looks free, which costs only a claim that finds nothing.
	var live []liveWorker
	b.Queue(`SELECT job, id, standby FROM live_workers WHERE job = ANY ($1) ORDER BY joined_at, id`, jobs).Query(func(rows pgx.Rows) (err error) {
		live, err = pgx.CollectRows(rows, pgx.RowToStructByPos[liveWorker])
		return err
	})
	var taken []takenLease
	b.Queue(`SELECT worker, partition, token FROM leases WHERE job = ANY ($1) AND worker IS NOT NULL ORDER BY partition`, jobs).Query(func(rows pgx.Rows) (err error) {
		taken, err = pgx.CollectRows(rows, pgx.RowToStructByPos[takenLease])
		return err
	})
	if err := r.members[0].Pool.SendBatch(ctx, &b).Close(); err != nil {
		return err
	}
	for _, m := range r.members {
		r.views = append(r.views, m.look(live, taken))
	}
	return nil
}

type liveWorker struct {
	Job, ID string
	Standby bool
}

type takenLease struct {
	Worker    string
	Partition int
	Token     int64
}

// look takes the live workers in order of joining, and the leases in order of partition.
func (m member) look(live []liveWorker, taken []takenLease) view {
	v := view{held: Held{job: m.job, worker: m.id}, free: m.partitions}
	var regulars, standbys []string
	for _, w := range live {
		if w.Job == m.job && w.Standby {
			standbys = append(standbys, w.ID)
		} else if w.Job == m.job {
			regulars = append(regulars, w.ID)
		}
	}
	for _, l := range taken {
		if l.Worker == m.id {
			v.held.Partitions, v.held.tokens = append(v.held.Partitions, l.Partition), append(v.held.tokens, l.Token)
		}
		if slices.Contains(regulars, l.Worker) || slices.Contains(standbys, l.Worker) {
			v.free--
		}
	}
	peers, turn := regulars, m.Turn
	if len(regulars) == 0 {
		peers, turn = standbys, 0 // they come and go too often to be worth a handover
	}
	if rank, n := slices.Index(peers, m.id), len(peers); rank >= 0 {
		v.share = m.partitions / n
		if (rank+n-turn%n)%n < m.partitions%n {
			v.share++
		}
	}
	return v
}
