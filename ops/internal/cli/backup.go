package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/vulnstream/vulnstream/ops/internal/bundle"
	"github.com/vulnstream/vulnstream/ops/internal/recovery"
	"github.com/vulnstream/vulnstream/ops/internal/report"
)

// backupFile is a backup that a command may read.
type backupFile struct {
	File string `arg:"" type:"path" help:"The backup."`
	trustFlags
}

// checked passes the backup to use once all of it has been checked. With no
// --trust, the key that it names is accepted, since nothing else may be left.
func (f backupFile) checked(ctx context.Context, s *session, use func(recovery.CheckedBackup) error) error {
	keys, err := f.keys()
	if err != nil {
		return err
	}
	trust := bundle.AnyKey
	if len(keys) > 0 {
		trust = bundle.Keys(keys...)
	}
	file, err := os.Open(f.File)
	if err != nil {
		return err
	}
	defer file.Close()
	backup, err := recovery.CheckBackup(ctx, file, trust, s.hub.Formats)
	if err != nil {
		return fmt.Errorf("%s: %w", f.File, err)
	}
	return use(backup)
}

type backupCommand struct {
	backupFile
	Verify bool `help:"Check the file instead of writing it, with no hub."`
}

func (c backupCommand) Run(ctx context.Context, s *session) error {
	if c.Verify {
		err := c.checked(ctx, s, func(b recovery.CheckedBackup) error { return emit(s, b.Backup, report.Backup) })
		if errors.Is(err, bundle.ErrRefused) {
			return found{err}
		}
		return err
	}
	if err := s.hub.Open(ctx); err != nil {
		return err
	}
	backup, err := recovery.WriteBackup(ctx, s.hub, c.File)
	if err != nil {
		return err
	}
	return emit(s, backup, report.Backup)
}

type restoreCommand struct {
	backupFile
	Replace      bool `help:"Restore over a hub that is not empty. All that it has observed since the backup is lost, and so is all that tenants have submitted since."`
	WithoutScans bool `help:"Restore only the hub's database, and leave the tenants' as it is."`
}

func (c restoreCommand) Run(ctx context.Context, s *session) error {
	return c.checked(ctx, s, func(backup recovery.CheckedBackup) error {
		if err := s.hub.Open(ctx); err != nil {
			return err
		}
		var bar progress
		bar.start(ctx, s.hub)
		result, err := recovery.Restore(ctx, s.hub, backup, recovery.RestoreOptions{Replace: c.Replace, WithoutScans: c.WithoutScans})
		bar.stop()
		if err != nil {
			return err
		}
		if err = emit(s, result, report.Restore); result.Differs() {
			return found{errors.New("the backup is restored, and the digest is not the one that it recorded: " +
				"its hub had drifted, or held history from an earlier normalizer; verify checks this hub")}
		}
		return err
	})
}
