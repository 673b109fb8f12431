package postgres

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Prepared is a DB that parses each statement once in its connection's life. The
// connection's other users are not affected. Statements must be of a fixed set.
type Prepared struct{ Conn *pgx.Conn }

// Name prepares a statement if it is new, and returns what stands for it in a query or a batch.
func (p Prepared) Name(ctx context.Context, sql string) (string, error) {
	const key = "prepared"
	data := p.Conn.PgConn().CustomData()
	names, _ := data[key].(map[string]string)
	if name, ok := names[sql]; ok {
		return name, nil
	}
	if names == nil {
		names = map[string]string{}
		data[key] = names
	}
	name := key + strconv.Itoa(len(names))
	if _, err := p.Conn.Prepare(ctx, name, sql); err != nil {
		return "", err
	}
	names[sql] = name
	return name, nil
}

// Exec implements DB.
func (p Prepared) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	name, err := p.Name(ctx, sql)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	return p.Conn.Exec(ctx, name, args...)
}

// Query implements DB. As with pgx, the rows hold its error too.
func (p Prepared) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	name, err := p.Name(ctx, sql)
	if err != nil {
		return unprepared{err: err}, err
	}
	return p.Conn.Query(ctx, name, args...)
}

// QueryRow implements DB.
func (p Prepared) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	name, err := p.Name(ctx, sql)
	if err != nil {
		return unprepared{err: err}
	}
	return p.Conn.QueryRow(ctx, name, args...)
}

// unprepared is the result of a statement that could not be prepared. It has no row, so no other method is called.
type unprepared struct {
	pgx.Rows
	err error
}

func (unprepared) Close()              {}
func (unprepared) Next() bool          { return false }
func (u unprepared) Err() error        { return u.err }
func (u unprepared) Scan(...any) error { return u.err }
