package bench_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
)

const (
	idleSettling = 10 * time.Second
	idleWindow   = 30 * time.Second
	// clockTick is the unit of the times in /proc.
	clockTick = 10 * time.Millisecond
)

// idle measures what a hub with nothing to do uses, its PostgreSQL included, and how much it grows meanwhile.
func (l loaded) idle(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("it reads /proc")
	}
	hub, db := l.hub(b), privateDatabase(b, l.data)
	server := hub.Serve("up", "--nats-listen", "127.0.0.1:0").Process
	// The corpus and the vacuum are the load's work, which the hub would otherwise come to during the window.
	hub.Do("publish")
	Exec(b, db, `VACUUM (ANALYZE)`)
	Exec(b, db, `CHECKPOINT`)
	time.Sleep(idleSettling)

	const handovers = `SELECT sum(token)::bigint FROM leases`
	tokens, stored := Value[int64](b, db, handovers), storageOf(b, db, l.data)
	postmaster := postmasterOf(b, l.data)
	start, hubBefore, postgresBefore := time.Now(), usageOf(server.PID()), familyUsage(b, postmaster)
	time.Sleep(idleWindow)
	took, hubAfter, postgresAfter := time.Since(start), usageOf(server.PID()), familyUsage(b, postmaster)
	storedAfter := storageOf(b, db, l.data)
	if server.Ended() || Value[int64](b, db, handovers) != tokens || Value[int](b, db, `SELECT count(*) FROM live_workers`) == 0 {
		b.Fatal("the hub did not keep its leases")
	}

	hubCPU, postgresCPU := hubAfter.cpu-hubBefore.cpu, postgresAfter.cpu-postgresBefore.cpu
	b.ReportMetric(100*(hubCPU+postgresCPU).Seconds()/took.Seconds(), "%core")
	b.ReportMetric(100*postgresCPU.Seconds()/took.Seconds(), "postgres-%core")
	b.ReportMetric(float64(hubAfter.memory)/(1<<20), "hub-MiB")
	b.ReportMetric(float64(hubAfter.memory-hubBefore.memory)/(1<<10), "hub-growth-KiB")
	b.ReportMetric(float64(postgresAfter.memory-postgresBefore.memory)/(1<<10), "postgres-growth-KiB")
	b.ReportMetric(storedAfter.database-stored.database, "database-growth-B")
	b.ReportMetric(storedAfter.wal-stored.wal, "WAL-written-B")
	b.ReportMetric(storedAfter.jetStream-stored.jetStream, "JetStream-growth-B")
	b.ReportMetric(storedAfter.deadRows-stored.deadRows, "dead-rows-growth")
}

type storage struct{ database, wal, deadRows, jetStream float64 }

func storageOf(b *testing.B, db *pgxpool.Pool, data string) (s storage) {
	Must(b, db.QueryRow(b.Context(), `
		SELECT pg_database_size(current_database()), pg_current_wal_insert_lsn() - '0/0', sum(n_dead_tup) FROM pg_stat_user_tables`,
	).Scan(&s.database, &s.wal, &s.deadRows))
	Must(b, filepath.Walk(filepath.Join(data, "nats"), func(_ string, file fs.FileInfo, err error) error {
		if err == nil && file.Mode().IsRegular() {
			s.jetStream += float64(file.Size())
		}
		return err
	}))
	return s
}

func postmasterOf(b *testing.B, data string) (pid int) {
	lock, err := os.ReadFile(filepath.Join(data, "postgres", "data", "postmaster.pid"))
	Must(b, err)
	_, err = fmt.Sscan(string(lock), &pid)
	Must(b, err)
	return pid
}

// usage is what a process has used. One that has ended has none.
type usage struct {
	parent int
	// cpu includes that of its children which have ended.
	cpu time.Duration
	// memory is the bytes that are resident and its own.
	memory int
}

func usageOf(pid int) (u usage) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var size, resident, shared int
	if _, err := fmt.Sscan(string(statm), &size, &resident, &shared); err != nil {
		return usage{}
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	u.parent, _ = strconv.Atoi(fields[1])
	for _, field := range fields[11:15] {
		ticks, _ := strconv.Atoi(field)
		u.cpu += time.Duration(ticks) * clockTick
	}
	u.memory = (resident - shared) * os.Getpagesize()
	return u
}

// familyUsage adds up a process and its children.
func familyUsage(b *testing.B, parent int) (sum usage) {
	entries, err := os.ReadDir("/proc")
	Must(b, err)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if u := usageOf(pid); pid == parent || u.parent == parent {
				sum.cpu, sum.memory = sum.cpu+u.cpu, sum.memory+u.memory
			}
		}
	}
	return sum
}
