package watched

import (
	"context"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
)

// Status is the state of the stage, in totals that name no tenant.
type Status struct {
	Workers int64 `json:"workers"`
	Images  int64 `json:"images" doc:"The images and projects that have a current scan."`
	// Inputs is empty if the hub could not be asked.
	Inputs        []InputStatus `json:"inputs"`
	Unread        int64         `json:"unreadEvents" doc:"Events of tenants' feeds that the stage has yet to read."`
	UnreadSeconds float64       `json:"unreadSeconds" doc:"The age of the oldest of them."`
	Due           int64         `json:"dueEvaluations"`
	DueSeconds    float64       `json:"dueSeconds" doc:"How long the oldest of them has been due."`
	Problems      int64         `json:"imagesWithProblem" doc:"Images that could not be evaluated, and are tried again."`
	Skipped       int64         `json:"skippedEvents" doc:"Feed events of an unknown type or version."`
	Refused       int64         `json:"refusedEvents" doc:"Feed events that failed their checks."`
}

// InputStatus is the stage's lag on one of the hub's streams.
type InputStatus struct {
	Stream string  `json:"stream"`
	Lag    *uint64 `json:"lagEvents" doc:"Null until the stage has followed the stream in its present epoch."`
}

// ReadStatus reads all but the inputs. It touches neither components nor findings.
func ReadStatus(ctx context.Context, db postgres.DB) (s Status, err error) {
	err = db.QueryRow(ctx, `
		SELECT * FROM
		    (SELECT count(*) FROM live_workers WHERE job = $1) workers,
		    (SELECT count(*) FROM scans WHERE sbom IS NOT NULL) images,
		    (SELECT coalesce(sum(head - seq), 0)::bigint, greatest(extract(epoch FROM now() - min(
		                (SELECT committed_at FROM outbox WHERE stream = name AND last_seq > seq ORDER BY last_seq LIMIT 1))), 0)::float8
		     FROM (SELECT name, head, CASE WHEN c.epoch = s.epoch THEN c.seq ELSE pruned(name) END AS seq
		           FROM streams s LEFT JOIN checkpoints c ON c.stage = $1 AND c.stream = s.name) feeds WHERE seq < head) unread,
		    (SELECT count(*), greatest(extract(epoch FROM now() - min(due_at)), 0)::float8 FROM watched WHERE due_at <= now()) due,
		    (SELECT count(*) FROM watched WHERE problem <> '') problems,
		    (SELECT coalesce(sum(skipped), 0)::bigint, coalesce(sum(refused), 0)::bigint FROM readers) passed`, Stage,
	).Scan(&s.Workers, &s.Images, &s.Unread, &s.UnreadSeconds, &s.Due, &s.DueSeconds, &s.Problems, &s.Skipped, &s.Refused)
	return s, err
}
