// Package workload makes an OSV feed of any size out of real records.
//
// It starts with the real records. Then the distributions' records are copied
// again and again, each round under new ids and package names. So the sizes of
// documents, and the facts of each record, linkset and product, are distributed
// as in the real data at every size. A few giants are added to each million facts.
package workload

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/klauspost/compress/zstd"
)

// Shape counts what a workload holds.
type Shape struct {
	Records, Facts, DistributionFacts int
	// DocumentBytes is the size of all documents, uncompressed.
	DocumentBytes int64
	// LargestDocument and LargestLinkset count facts.
	LargestDocument, LargestLinkset int
}

func (s *Shape) add(m model, size int) {
	s.Records, s.Facts = s.Records+1, s.Facts+m.facts
	if s.DocumentBytes += int64(size); m.distribution {
		s.DistributionFacts += m.facts
	}
	s.LargestDocument, s.LargestLinkset = max(s.LargestDocument, m.facts), max(s.LargestLinkset, m.largestLinkset)
}

// giantsPerMillion is how many giant documents, and as many giant linksets, a million facts have.
const giantsPerMillion = 3

// Write fills dir with archives that hold at least so many facts, modelled on
// the OSV records in the sources. The same sources and seed give the same bytes.
func Write(ctx context.Context, dir string, sources []string, seed uint64, facts int) (shape Shape, err error) {
	originals, err := readModels(ctx, sources)
	if err != nil {
		return shape, err
	}
	distributions := slices.DeleteFunc(slices.Clone(originals), func(m model) bool { return !m.distribution })
	if len(distributions) == 0 {
		return shape, errors.New("the sources hold no record of a distribution")
	}
	random := rand.New(rand.NewPCG(seed, 0))
	tags := random.Perm(9000)
	tag := func() (next string) {
		next, tags = strconv.Itoa(1000+tags[0]), tags[1:]
		return next
	}

	var giants []model
	for range (facts*giantsPerMillion + 999_999) / 1_000_000 {
		pair, err := makeGiants(random, distributions, tag(), tag())
		if err != nil {
			return shape, err
		}
		giants = append(giants, pair...)
	}
	if err := writeArchive(filepath.Join(dir, "giants.tar.zst"), giants, "", &shape, math.MaxInt); err != nil {
		return shape, err
	}
	for round, models, suffix := 0, originals, ""; shape.Facts < facts; round, models, suffix = round+1, distributions, tag() {
		random.Shuffle(len(models), func(i, j int) { models[i], models[j] = models[j], models[i] })
		if err := writeArchive(filepath.Join(dir, fmt.Sprintf("round-%04d.tar.zst", round)), models, suffix, &shape, facts); err != nil {
			return shape, err
		}
	}
	return shape, nil
}

// writeArchive writes copies of the models until the shape has enough facts.
func writeArchive(path string, models []model, tag string, shape *Shape, enough int) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	compressed, _ := zstd.NewWriter(file, zstd.WithEncoderLevel(zstd.SpeedFastest)) // fails only on invalid options
	archive := tar.NewWriter(compressed)
	defer func() { err = errors.Join(err, archive.Close(), compressed.Close(), file.Close()) }()
	var document []byte
	for _, m := range models {
		if shape.Facts >= enough {
			break
		}
		document = m.appendCopy(document[:0], tag)
		shape.add(m, len(document))
		if err := archive.WriteHeader(&tar.Header{Name: m.id + tag + ".json", Mode: 0o644, Size: int64(len(document))}); err != nil {
			return err
		}
		if _, err := archive.Write(document); err != nil {
			return err
		}
	}
	return nil
}
