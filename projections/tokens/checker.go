package tokens

import (
	"bytes"
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
)

// Checker is Check for a server. Callers that wait with the same secret share a query,
// but only one that began after they called, so a revocation takes effect at once.
type Checker struct {
	pool *pgxpool.Pool
	// lanes are picked by a secret's hash. Each holds its last good check, unless one is under way.
	lanes [256]chan check
}

type check struct {
	hash  []byte
	began time.Time
	token Token
}

// NewChecker returns a Checker of the tokens in a database.
func NewChecker(pool *pgxpool.Pool) *Checker {
	c := &Checker{pool: pool}
	for i := range c.lanes {
		c.lanes[i] = make(chan check, 1)
		c.lanes[i] <- check{}
	}
	return c
}

// Check returns the token that has the secret, or ErrUnknown.
func (c *Checker) Check(ctx context.Context, secret string) (token Token, err error) {
	called, sum := time.Now(), hash(secret)
	lane := c.lanes[sum[0]]
	var last check
	select {
	case last = <-lane:
		defer func() { lane <- last }()
	case <-ctx.Done():
		return token, ctx.Err()
	}
	if last.began.After(called) && bytes.Equal(last.hash, sum) {
		return last.token, nil
	}
	err = c.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) (err error) {
		began := time.Now()
		if token, err = Check(ctx, postgres.Prepared{Conn: conn.Conn()}, secret); err == nil {
			last = check{sum, began, token}
		}
		return err
	})
	return token, err
}
