package bench_test

import (
	"path/filepath"
	"testing"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/schema/corpustest"
)

// BenchmarkCorpus times whole commands that answer from the corpus of the five zips.
func BenchmarkCorpus(b *testing.B) {
	hub := hubtest.Shared(b)
	hub.Do(fiveZips(b)...)
	folder := filepath.Join(hub.Data, "corpus")
	hub.Do("publish")
	for name, input := range map[string]string{"purl": "pkg:npm/lodash@4.17.20", "sbom": corpustest.Path(b, "sbom", "npm-juice-shop.cdx.json")} {
		b.Run("match-"+name, func(b *testing.B) {
			for b.Loop() {
				hub.Do("match", "--corpus", folder, input)
			}
		})
	}
}
