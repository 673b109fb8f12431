package report

import (
	"strings"

	"github.com/vulnstream/vulnstream/ops/internal/recovery"
)

// Backup describes a backup file.
func Backup(p *Page, b recovery.Backup) {
	backupFile(p, b)
	if b.Digest.IsZero() {
		p.Row("digest", "none was recorded: the derived state was in flight, or lost")
	} else {
		p.Row("digest", b.Digest.String()+" (with history)")
	}
	if b.Scans != nil {
		p.Row("note", "it holds tenants' SBOMs and webhook secrets, unencrypted: let only its owner read it, and any copy")
	}
}

func backupFile(p *Page, b recovery.Backup) {
	p.Row("taken", moment(b.Taken))
	p.Row("signed by", b.KeyID)
	p.Row("holds", strings.Join([]string{
		Count(b.Rows["documents"], "document"), Count(b.Rows["observations"], "observation"), Count(b.Rows["tokens"], "token"),
	}, ", ")+" in "+Count(b.Bytes, "byte"))
	if b.Scans != nil {
		p.Row("scans", strings.Join([]string{
			Count(b.Scans["tenants"], "tenant"), Count(b.Scans["scans"], "scan"), Count(b.Scans["findings"], "finding"),
			Count(b.Scans["webhooks"], "webhook"), Count(b.Scans["tokens"], "token"),
		}, ", "))
	} else if b.ScansLeftOut {
		p.Row("scans", "not included, since it was written without --scans-postgres-url")
	}
}

// Restore writes what a restore did.
func Restore(p *Page, r recovery.Restored) {
	backupFile(p, r.Backup)
	verdict := "as the backup recorded"
	switch {
	case r.Differs():
		verdict = "but the backup recorded " + r.Rebuilt.Before.String()
	case r.Backup.Digest.IsZero():
		verdict = "not compared, since the backup recorded none"
	case len(r.Upgraded) > 0:
		verdict = "not compared, since these normalizers are newer than the backup's: " + strings.Join(r.Upgraded, ", ")
	case r.Rebuilt.Before.IsZero():
		verdict = "not compared, since more was observed meanwhile"
	}
	p.Row("digest", r.Rebuilt.After.String()+" (with history), "+verdict)
	p.Row("streams", "each has a new epoch")
	switch r.Scans {
	case recovery.ScansRestored:
		p.Row("tenants", "restored, and each feed has a new epoch; findings are pending until the scans role has compared them with the hub")
	case recovery.ScansSkipped:
		p.Row("tenants", "not restored, because of --without-scans")
	case recovery.ScansKept:
		p.Row("tenants", "left as they were, since the backup has none")
	}
	if r.Backup.Scans["tokens"]+r.Backup.Rows["tokens"]+r.Backup.Rows["issuer_keys"]+r.Backup.Rows["trusted_keys"] > 0 {
		p.Row("note", "a token or key that was ended after the backup works again, unless this hub knew; see: token list, issuer list, key list")
	}
}
