// Package capacity is the one gate in front of all intake. Budgets and their
// last measurements are rows of the database, so every process sees the same gate.
package capacity

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
)

// Kind says what a budget bounds.
type Kind string

// The kinds of budget.
const (
	Database Kind = "database"
	Source   Kind = "source"
	Disk     Kind = "disk"
)

// Budget is one bound on intake, as last measured.
type Budget struct {
	Kind Kind `json:"kind"`
	// Name is the source or the folder. The database has none.
	Name  string `json:"name,omitempty"`
	Limit Size   `json:"limitBytes"`
	Used  Size   `json:"usedBytes"`
	// Reserved is kept free for what the stages will still write.
	Reserved Size `json:"reservedBytes"`
	// Headroom is what intake may still take. It is never negative.
	Headroom Size `json:"headroomBytes"`
	Closed   bool `json:"closed"`
}

// State is the gate, which is closed while any budget is.
type State struct {
	Closed  bool     `json:"closed"`
	Reason  string   `json:"reason,omitempty"`
	Remedy  string   `json:"remedy,omitempty"`
	Budgets []Budget `json:"budgets"`
}

// Read returns the gate as last measured. It reads a few rows and writes nothing.
func Read(ctx context.Context, db postgres.DB) (State, error) {
	budgets, err := postgres.Select(ctx, db, pgx.RowToStructByPos[Budget], `
		SELECT kind, name, size, used, reserved, greatest(size - used - reserved, 0), closed FROM budgets
		WHERE expires_at IS NULL OR expires_at > clock_timestamp() ORDER BY kind, name`, postgres.PlanOnce)
	return stateOf(budgets), err
}

func stateOf(budgets []Budget) State {
	var reasons, remedies []string
	for _, b := range budgets {
		if b.Closed {
			reasons, remedies = append(reasons, b.reason()), append(remedies, b.Remedy())
		}
	}
	return State{Closed: len(reasons) > 0, Reason: strings.Join(reasons, "; "), Remedy: strings.Join(remedies, "; "), Budgets: budgets}
}

// String names what the budget bounds.
func (b Budget) String() string {
	switch b.Kind {
	case Source:
		return "source " + b.Name
	case Disk:
		return "the disk of " + b.Name
	default:
		return "the database"
	}
}

func (b Budget) reason() string {
	if b.Kind == Disk {
		return fmt.Sprintf("%s has %s free, and %s is kept in reserve", b, b.Limit-b.Used, b.Reserved)
	}
	return fmt.Sprintf("%s uses %s of its budget of %s, and %s is kept in reserve", b, b.Used, b.Limit, b.Reserved)
}

// Remedy says how the operator can give the budget room.
func (b Budget) Remedy() string {
	switch b.Kind {
	case Source:
		return fmt.Sprintf("raise --source-budget %s=SIZE, or prune with a shorter --keep-history", b.Name)
	case Disk:
		return "free space on that disk, or lower --disk-reserve"
	default:
		return "raise --database-budget, release consumers that lag, or prune with a shorter --keep-history"
	}
}
