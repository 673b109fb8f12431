// Package migrations holds the schema of the tenants' database.
package migrations

import (
	"embed"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
)

//go:embed *.sql
var files embed.FS

// Schema is applied beside the pipeline's, in a database that is not the hub's.
var Schema = postgres.Schema{Name: "scans", Files: files}
