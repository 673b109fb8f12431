package workload_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vulnstream/vulnstream/e2e/bench/workload"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/schema/formats/osv"
	"github.com/vulnstream/vulnstream/stages/connector/archive"
)

// errata writes records that each fix 500 packages of their own.
func errata(t *testing.T) string {
	dir := t.TempDir()
	for record := range 40 {
		entries := make([]string, 500)
		for i := range entries {
			entries[i] = fmt.Sprintf(`{"package":{"ecosystem":"Red Hat:enterprise_linux:9::baseos","name":"p%[1]d-%[2]d","purl":"pkg:rpm/redhat/p%[1]d-%[2]d"},
				"ranges":[{"type":"ECOSYSTEM","events":[{"introduced":"0"},{"fixed":"0:%[1]d.%[2]d-1.el9"}]}]}`, record, i)
		}
		Must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(record, ".json")),
			fmt.Appendf(nil, `{"id":"RHSA-2024:%d","related":["CVE-2024-1"],"affected":[%s]}`, 1000+record, strings.Join(entries, ",")), 0o644))
	}
	return dir
}

func TestAWorkloadHasItsShapeAndFollowsItsSeed(t *testing.T) {
	const facts = 50_000
	source := errata(t)
	generate := func(seed uint64) (all canonical.Digest) {
		dir := t.TempDir()
		shape, err := workload.Write(t.Context(), dir, []string{source}, seed, facts)
		Must(t, err)
		records, found := map[string]bool{}, 0
		for file, err := range (archive.Walker{}).Walk(t.Context(), []string{dir}) {
			Must(t, err)
			for record, err := range (osv.Format{}).Split(file.Name, file) {
				Must(t, err)
				set, err := formats.Claims(osv.Format{}, record.ID, record.Document)
				Must(t, err)
				records[record.ID], found, all = true, found+len(set.Facts), canonical.Sum(append(all[:], record.Document...))
			}
		}
		if found != shape.Facts || found < facts || found > facts+500 || len(records) != shape.Records || shape.LargestDocument <= 15_000 || shape.LargestLinkset <= 1_500 {
			t.Fatalf("the files hold %d facts in %d records, and the shape is %+v", found, len(records), shape)
		}
		return all
	}
	if first := generate(1); first != generate(1) || first == generate(2) {
		t.Error("the documents do not depend on the seed alone")
	}
}
