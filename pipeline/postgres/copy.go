package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Rows is a set of rows in COPY's binary format. Building it needs no
// connection, so it can be done before a transaction opens, and it takes no
// more memory than it sends. Each value must have its column's exact type.
type Rows struct {
	// data is the chunk that rows are added to, and full those before it.
	data    []byte
	full    [][]byte
	row     int // where the last row starts
	columns uint16
	count   int64
}

const chunkBytes = 64 << 10

var chunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// Len returns the number of rows.
func (r *Rows) Len() int64 { return r.count }

// Row starts a row.
func (r *Rows) Row() *Rows {
	if len(r.data) >= chunkBytes*3/4 {
		r.full, r.data = append(r.full, r.data), chunks.Get().(*[chunkBytes]byte)[:0]
	}
	r.row, r.columns = len(r.data), 0
	r.count++
	r.data = append(r.data, 0, 0)
	return r
}

func (r *Rows) field(size int) {
	if need := size + 8; cap(r.data)-len(r.data) < need {
		r.data = slices.Grow(r.data, max(need, len(r.data))) // append would grow by only a quarter
	}
	r.columns++
	binary.BigEndian.PutUint16(r.data[r.row:], r.columns)
	r.data = binary.BigEndian.AppendUint32(r.data, uint32(size))
}

// Text adds text values.
func (r *Rows) Text(values ...string) *Rows {
	for _, v := range values {
		r.field(len(v))
		r.data = append(r.data, v...)
	}
	return r
}

// Texts adds one text array.
func (r *Rows) Texts(values []string) *Rows {
	array := make([]byte, 0, 64)
	// One dimension, no NULLs, the element type, the length, the first index.
	for _, n := range [...]int{1, 0, pgtype.TextOID, len(values), 1} {
		array = binary.BigEndian.AppendUint32(array, uint32(n))
	}
	for _, v := range values {
		array = append(binary.BigEndian.AppendUint32(array, uint32(len(v))), v...)
	}
	return r.Bytes(array)
}

// BigInts adds one bigint array.
func (r *Rows) BigInts(values []int64) *Rows {
	header := [...]int{1, 0, pgtype.Int8OID, len(values), 1} // as in Texts
	r.field(4*len(header) + 12*len(values))
	for _, n := range header {
		r.data = binary.BigEndian.AppendUint32(r.data, uint32(n))
	}
	for _, v := range values {
		r.data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(r.data, 8), uint64(v))
	}
	return r
}

// Bytes adds a bytea, or text that is held as bytes. nil is NULL.
func (r *Rows) Bytes(v []byte) *Rows {
	if v == nil {
		r.field(-1)
		return r
	}
	r.field(len(v))
	r.data = append(r.data, v...)
	return r
}

// BigInt adds a bigint.
func (r *Rows) BigInt(v int64) *Rows {
	r.field(8)
	r.data = binary.BigEndian.AppendUint64(r.data, uint64(v))
	return r
}

// Int adds an integer.
func (r *Rows) Int(v int) *Rows {
	r.field(4)
	r.data = binary.BigEndian.AppendUint32(r.data, uint32(v))
	return r
}

// Bool adds a boolean.
func (r *Rows) Bool(v bool) *Rows {
	if v {
		return r.Bytes([]byte{1})
	}
	return r.Bytes([]byte{0})
}

// Time adds a timestamptz. The zero time is NULL.
func (r *Rows) Time(v time.Time) *Rows {
	const year2000 = 946684800_000000
	if v.IsZero() {
		return r.Bytes(nil)
	}
	return r.BigInt(v.UnixMicro() - year2000)
}

// CopyTo adds the rows to a target such as "table (a, b)", which must be a constant. It can be called only once.
func (r *Rows) CopyTo(ctx context.Context, conn *pgx.Conn, target string) error {
	if len(r.data) == 0 {
		return nil
	}
	const header, trailer = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00", "\xff\xff"
	r.full = append(r.full, r.data)
	body := net.Buffers(slices.Concat([][]byte{[]byte(header)}, r.full, [][]byte{[]byte(trailer)}))
	if _, err := conn.PgConn().CopyFrom(ctx, &body, "COPY "+target+" FROM STDIN (FORMAT binary)"); err != nil {
		return fmt.Errorf("copy to %s: %w", target, err)
	}
	for _, chunk := range r.full {
		if cap(chunk) == chunkBytes {
			chunks.Put((*[chunkBytes]byte)(chunk[:chunkBytes]))
		}
	}
	r.data, r.full = nil, nil
	return nil
}
