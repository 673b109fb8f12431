package bench_test

import (
	"bytes"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
)

// slowLink returns db's URL through a proxy that delays each direction, and does not limit its rate.
func slowLink(b *testing.B, db *pgxpool.Pool, delay time.Duration) string {
	c := db.Config().ConnConfig
	network, address := pgconn.NetworkAddress(c.Host, c.Port)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(b, err)
	b.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial(network, address)
			if err != nil {
				client.Close()
				continue
			}
			go copyLate(server, client, delay)
			go copyLate(client, server, delay)
		}
	}()
	return "postgres://" + c.User + "@" + listener.Addr().String() + "/" + c.Database + "?sslmode=disable"
}

func copyLate(to, from net.Conn, delay time.Duration) {
	defer to.Close()
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 1024)
	go func() {
		defer close(inFlight)
		buffer := make([]byte, 64<<10)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			inFlight <- packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			from.Close()
		}
	}
}
