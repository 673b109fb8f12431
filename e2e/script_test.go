package e2e_test

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/pipeline/pipelinetest"
)

// TestScripts runs the transcripts in testdata, each against a hub of its own.
func TestScripts(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(scripts) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			t.Parallel()
			hub := hubtest.Shared(t)
			testscript.Run(t, testscript.Params{
				Files: []string{script},
				Setup: func(env *testscript.Env) error {
					for _, variable := range hub.Env {
						if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "VULNSTREAM_") {
							env.Setenv(name, value)
						}
					}
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"vulnstream": vulnstream, "pack": pack, "truncate": truncate, "advisories": advisories, "capture": capture,
					"tenants": func(ts *testscript.TestScript, _ bool, _ []string) { // gives the hub a database for them
						ts.Setenv("VULNSTREAM_SCANS_POSTGRES_URL", pipelinetest.DatabaseURL(t))
					},
				},
			})
		})
	}
}

// vulnstream [exit=N] ARGS runs the binary, which must exit with N, or 0.
func vulnstream(ts *testscript.TestScript, _ bool, args []string) {
	want := "<nil>"
	if code, given := strings.CutPrefix(args[0], "exit="); given {
		want, args = "exit status "+code, args[1:]
	}
	if got := fmt.Sprint(ts.Exec(hubtest.Binary, args...)); got != want {
		ts.Fatalf("ended with %s, want %s", got, want)
	}
}

// capture VARIABLE ARGS runs the binary, and sets the variable to what it prints.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	vulnstream(ts, false, args[1:])
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// pack ARCHIVE FOLDER makes a zip or a tar.gz.
func pack(ts *testscript.TestScript, _ bool, args []string) {
	file, err := os.Create(ts.MkAbs(args[0]))
	ts.Check(err)
	defer file.Close()
	folder := os.DirFS(ts.MkAbs(args[1]))
	if strings.HasSuffix(args[0], ".zip") {
		archive := zip.NewWriter(file)
		ts.Check(archive.AddFS(folder))
		ts.Check(archive.Close())
		return
	}
	compressed := gzip.NewWriter(file)
	archive := tar.NewWriter(compressed)
	ts.Check(archive.AddFS(folder))
	ts.Check(archive.Close())
	ts.Check(compressed.Close())
}

// truncate FILE PERCENT keeps that much of a file.
func truncate(ts *testscript.TestScript, _ bool, args []string) {
	percent, err := strconv.Atoi(args[1])
	ts.Check(err)
	ts.Check(os.Truncate(ts.MkAbs(args[0]), int64(len(ts.ReadFile(args[0]))*percent/100)))
}

// advisories FOLDER ECOSYSTEM FIRST LAST writes the records ECOSYSTEM-N, each
// on every version of the package pN.
func advisories(ts *testscript.TestScript, _ bool, args []string) {
	var first, last int
	_, err := fmt.Sscan(args[2]+" "+args[3], &first, &last)
	ts.Check(err)
	ts.Check(os.MkdirAll(ts.MkAbs(args[0]), 0o755))
	for n := first; n <= last; n++ {
		id := fmt.Sprintf("%s-%d", args[1], n)
		ts.Check(os.WriteFile(ts.MkAbs(filepath.Join(args[0], id+".json")), fmt.Appendf(nil,
			`{"id":%q,"affected":[{"package":{"ecosystem":%q,"name":"p%d"},"ranges":[{"type":"ECOSYSTEM","events":[{"introduced":"0"}]}]}]}`,
			id, args[1], n), 0o644))
	}
}
