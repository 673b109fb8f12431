package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/sourcegraph/conc"
)

const (
	// beats is how many times a pulse beats in its time to live.
	beats = 10
	// markClass is the first key of the shared advisory lock that says which process a connection is of.
	markClass = 0x76756c6e
)

// Pulse keeps one process's silence from stalling another, in both directions.
// It needs no table, so it guards migrations too.
//
// Each connection made from config is marked as this process's, and one more
// shows the server that the process is alive. Whatever lock a process holds, once
// it has been silent for its ttl and someone waits, any other's pulse ends that
// session. No timeout of PostgreSQL's does so for a client frozen within a message.
// Sessions without a mark, such as an operator's, are never ended.
//
// When it is the server that has been silent for ttl, all of this process's TCP
// connections are closed, so that nothing waits on them for ever.
func Pulse(config *pgxpool.Config, ttl time.Duration, log hclog.Logger) (stop func()) {
	p := &pulse{id: rand.Int32(), ttl: ttl, log: log, dial: config.ConnConfig.DialFunc}
	p.line, p.cut = context.WithCancel(context.Background())
	config.ConnConfig.DialFunc, config.AfterConnect = p.connect, p.mark
	p.config = config.ConnConfig.Copy()
	p.config.RuntimeParams["application_name"] = fmt.Sprintf("pulse %d %d", p.id, ttl.Milliseconds())

	ctx, cancel := context.WithCancel(context.Background())
	var running conc.WaitGroup
	running.Go(func() { p.run(ctx) })
	return func() { cancel(); running.Wait() }
}

type pulse struct {
	id     int32
	ttl    time.Duration
	log    hclog.Logger
	dial   pgconn.DialFunc
	config *pgx.ConnConfig
	conn   *pgx.Conn

	// last is the server's time at the last beat, if there was one. For mercy more beats, no session is ended.
	last  *time.Time
	mercy int

	// The TCP connections made so far are closed when line ends.
	mu   sync.Mutex
	line context.Context
	cut  context.CancelFunc
}

// mark also has the server drop the connection about a minute after its client's host has vanished.
func (p *pulse) mark(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, fmt.Sprintf(`SELECT pg_advisory_lock_shared(%d, %d); %s`, markClass, p.id, keepAlive))
	return err
}

const keepAlive = `SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3`

func (p *pulse) connect(ctx context.Context, network, address string) (net.Conn, error) {
	if network == "unix" {
		return p.dial(ctx, network, address)
	}
	ctx, cancel := context.WithTimeout(ctx, p.ttl)
	defer cancel()
	conn, err := p.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return tracked{conn, context.AfterFunc(p.line, func() { _ = conn.Close() })}, nil
}

type tracked struct {
	net.Conn
	forget func() bool
}

func (t tracked) Close() error {
	t.forget()
	return t.Conn.Close()
}

// run counts beats rather than time, so that a process which was itself frozen does not blame the server.
func (p *pulse) run(ctx context.Context) {
	answered := make(chan struct{}, 1)
	var beating conc.WaitGroup
	defer beating.Wait()
	beating.Go(func() { p.beat(ctx, answered) })
	for missed := 0; rest(ctx, p.ttl/beats); {
		select {
		case <-answered:
			missed = 0
		default:
			if missed++; missed%beats == 0 {
				p.hangUp()
			}
		}
	}
}

func (p *pulse) hangUp() {
	p.log.Debug("PostgreSQL is silent, so its connections are made anew", "for", p.ttl)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	p.line, p.cut = context.WithCancel(context.Background())
}

func rest(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// beat rests first, which spares a short command the connection. The first rest is short, since others do not yet know this ttl.
func (p *pulse) beat(ctx context.Context, answered chan<- struct{}) {
	for pause := min(p.ttl/beats, time.Second); rest(ctx, pause); pause = p.ttl / beats {
		err := p.evict(ctx)
		if _, refused := errors.AsType[*pgconn.PgError](err); err == nil || refused {
			select {
			case answered <- struct{}{}:
			default:
			}
		}
		if err != nil && ctx.Err() == nil {
			p.log.Debug("the pulse missed a beat", "error", err)
		}
	}
	if p.conn != nil {
		_ = p.conn.Close(context.WithoutCancel(ctx)) // the socket is closed whatever it returns
	}
}

// evict ends the sessions of silent processes that others wait for. Running it is this process's sign of life.
func (p *pulse) evict(ctx context.Context) (err error) {
	if p.conn == nil || p.conn.IsClosed() {
		if p.conn, err = pgx.ConnectConfig(ctx, p.config); err != nil {
			return err
		}
		if _, err := p.conn.Exec(ctx, keepAlive); err != nil {
			return err
		}
	}
	var now time.Time
	var waiting bool
	if err := p.conn.QueryRow(ctx, `
		SELECT statement_timestamp(), EXISTS (SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock')`).Scan(&now, &waiting); err != nil {
		return err
	}
	if waiting && p.mercy == 0 {
		if err := p.endSilent(ctx); err != nil {
			return err
		}
	}
	// What silenced this process, such as a machine's sleep or a step of the clock, may have silenced the others too.
	if p.mercy = max(p.mercy-1, 0); p.last != nil && now.Sub(*p.last) > p.ttl {
		p.mercy = beats / 2
	}
	p.last = &now
	return nil
}

func (p *pulse) endSilent(ctx context.Context) error {
	// A process that has no pulse just now may be about to make one, so its session may be still for this one's ttl.
	ended, err := Select(ctx, p.conn, pgx.RowTo[int], `
		WITH sessions AS MATERIALIZED (SELECT * FROM pg_stat_activity WHERE datname = current_database() AND usename = current_user),
		silent AS MATERIALIZED (
		    SELECT DISTINCT holder.pid
		    FROM sessions waiter, unnest(pg_blocking_pids(waiter.pid)) blocking (pid) JOIN sessions holder USING (pid) JOIN pg_locks mark USING (pid)
		    WHERE waiter.wait_event_type = 'Lock' AND mark.locktype = 'advisory' AND mark.objsubid = 2
		      AND mark.classid::bigint = $1 AND mark.objid::bigint <> $2
		      AND statement_timestamp() > coalesce(
		          (SELECT max(state_change + split_part(application_name, ' ', 3)::bigint * interval '1 ms')
		           FROM sessions WHERE application_name ~ ('^pulse ' || mark.objid || ' \d+$')),
		          holder.state_change + $3::interval)
		      AND statement_timestamp() <= coalesce($4::timestamptz + $3::interval, 'infinity'))
		SELECT pid FROM silent WHERE pg_terminate_backend(pid)`, markClass, p.id, p.ttl, p.last)
	for _, pid := range ended {
		p.log.Warn("ended the session of a silent process, which held a lock that another waits for", "pid", pid)
	}
	return err
}
