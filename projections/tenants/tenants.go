// Package tenants holds what tenants hand in: their scans and their policies.
// It is in a database of its own, and every read and write names its tenant.
package tenants

import (
	"context"
	"encoding/binary"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// Partitions is how many workers can share the tenants.
const Partitions = 16

// PartitionOf returns the partition of all a tenant's work.
func PartitionOf(t scan.Tenant) int {
	sum := canonical.Sum([]byte(t))
	return int(binary.BigEndian.Uint32(sum[:]) % Partitions)
}

// Ensure gives a tenant its row and its feed, unless it has them.
func Ensure(ctx context.Context, db postgres.DB, t scan.Tenant) error {
	if err := outbox.Declare(ctx, db, topology.Feed(t)); err != nil {
		return err
	}
	_, err := db.Exec(ctx, `INSERT INTO tenants VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, t, t.Stream(), PartitionOf(t))
	return err
}

// Any reports whether there is a tenant.
func Any(ctx context.Context, db postgres.DB) (found bool, err error) {
	err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM tenants)`, postgres.PlanOnce).Scan(&found)
	return found, err
}
