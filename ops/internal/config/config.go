// Package config holds the settings that every command shares.
package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/adrg/xdg"
)

// Config says where a hub is, and how this process works on it.
type Config struct {
	Data             string `group:"hub" type:"path" placeholder:"DIR" default:"${data}" help:"Folder for the private PostgreSQL, the embedded NATS and published corpora."`
	PostgresURL      string `group:"hub" name:"postgres-url" placeholder:"URL" help:"Use this PostgreSQL database, not the private one."`
	ScansPostgresURL string `group:"hub" name:"scans-postgres-url" placeholder:"URL" help:"Keep tenants' scans in this database, which must not be the hub's. With --postgres-url there are no scans without it."`
	NATSURL          string `group:"hub" name:"nats-url" placeholder:"URL" help:"Use these NATS servers, separated by commas, not the embedded one. A URL may hold USER:PASSWORD@ or TOKEN@."`
	CorpusDir        string `group:"hub" type:"path" placeholder:"DIR" help:"Folder for published corpora (default: corpus, under --data)."`
	SigningKey       string `group:"hub" type:"path" placeholder:"FILE" help:"PEM private key that signs corpora, seeds and backups (default: signing.key, made under --data)."`

	NATS NATS `embed:""`

	Feeds
	Budgets

	CorpusBudgetMiB uint32 `group:"tuning" name:"corpus-budget-mib" default:"4096" help:"The corpus before the newest is kept only while both fit in this many MiB."`

	Partitions  int           `group:"tuning" default:"16" help:"Partitions of a new database: the most workers that a stage can use."`
	BatchEvents int           `group:"tuning" default:"4000" help:"The most events, or records read, in one transaction."`
	LeaseTTL    time.Duration `group:"tuning" name:"lease-ttl" default:"10s" help:"How long a silent worker keeps its leases."`
}

// DefaultData returns the default of Data: a folder in the user's data directory.
func DefaultData() string { return filepath.Join(xdg.DataHome, "vulnstream") }

// Check returns an error that names the first setting which is out of range.
func (c Config) Check() error {
	if _, err := c.Limits(); err != nil {
		return err
	}
	switch {
	case c.Partitions < 1 || c.Partitions > 1024:
		return errors.New("--partitions must be from 1 to 1024")
	case c.SourceURL[""] != "":
		return errors.New("--source-url takes SOURCE=URL")
	case c.BatchEvents < 1:
		return errors.New("--batch-events must be at least 1")
	case c.LeaseTTL < time.Second:
		return errors.New("--lease-ttl must be at least 1s")
	}
	for _, intervals := range []map[string]time.Duration{c.SourceEvery, c.SourceReconcile} {
		for source, interval := range intervals {
			if interval <= 0 {
				return fmt.Errorf("the intervals of %s must be above 0", source)
			}
		}
	}
	return c.NATS.check(c.NATSURL)
}

// Corpora returns the folder of published corpora.
func (c Config) Corpora() string {
	if c.CorpusDir != "" {
		return c.CorpusDir
	}
	return filepath.Join(c.Data, "corpus")
}
