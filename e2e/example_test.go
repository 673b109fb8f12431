package e2e_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/linksets"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/linkset"
	"github.com/vulnstream/vulnstream/streams/subscriber"
)

// linksetTable is the file of the example, or of the documented recipe.
type linksetTable struct {
	Checkpoint subscriber.Checkpoint      `json:"checkpoint"`
	Linksets   map[string]linkset.Summary `json:"linksets"`
}

// readLinksetTable fails the test on a file that is half written.
func readLinksetTable(t *testing.T, path string) (table linksetTable) {
	t.Helper()
	if data, err := os.ReadFile(path); err == nil {
		table, err = canonical.Decode[linksetTable](data)
		Must(t, err)
	}
	return table
}

func (table linksetTable) expectTheHubs(t *testing.T, hub *hubtest.Hub, what string) {
	t.Helper()
	want := map[string]string{}
	Must(t, linksets.Each(t.Context(), hub.DB, func(r linksets.Row) error {
		want[r.Key()] = r.Hash.String()
		return nil
	}))
	if len(want) == 0 || !maps.EqualFunc(table.Linksets, want, func(got linkset.Summary, hash string) bool { return got.Hash.String() == hash }) {
		t.Errorf("%s: its %d linksets are not the hub's %d", what, len(table.Linksets), len(want))
	}
}

func TestTheExampleAndTheCurlRecipeKeepTheHubsLinksets(t *testing.T) {
	t.Parallel()
	hub, dir := hubtest.Shared(t), t.TempDir()
	binary, file := filepath.Join(dir, "example"), filepath.Join(dir, "linksets.json")
	if output, err := exec.Command("go", "build", "-o", binary, module+"streams/subscriber/example").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	api, token := hub.Serve("up"), hub.Token("read")
	start := func(args ...string) (kill func()) {
		example := exec.Command(binary, append(args, "-server", api.URL, "-file", file, "-name", "example")...)
		example.Env, example.Stderr = []string{"VULNSTREAM_TOKEN=" + token}, t.Output()
		Must(t, example.Start())
		kill = func() { _, _ = example.Process.Kill(), example.Wait() }
		t.Cleanup(kill)
		return kill
	}
	inStep := func(step string) {
		t.Helper()
		var table linksetTable
		Eventually(t, "the example is in step "+step, func() bool {
			table = readLinksetTable(t, file)
			return table.Checkpoint == subscriber.Checkpoint{Position: headOf(t, hub, subscriber.Consensus), Whole: true}
		})
		table.expectTheHubs(t, hub, "the example "+step)
	}
	page, err := os.ReadFile("../docs/subscribing.md")
	Must(t, err)
	recipe := func(t *testing.T) {
		for _, tool := range []string{"curl", "jq"} {
			if _, err := exec.LookPath(tool); err != nil {
				t.Skip(err)
			}
		}
		shell := exec.CommandContext(Context(t), "sh", "-c", regexp.MustCompile("(?s)```sh\n(url=.*?)```").FindStringSubmatch(string(page))[1])
		shell.Dir, shell.Env, shell.Stderr = dir, []string{"HUB=" + api.URL, "PATH=" + os.Getenv("PATH")}, t.Output()
		Must(t, shell.Run())
		readLinksetTable(t, filepath.Join(dir, "table.json")).expectTheHubs(t, hub, "the recipe")
	}

	kill := start()
	hub.Ingest(feed(t, 150, 1))
	inStep("after a first load")
	t.Run("curl", recipe)

	before, ingest := readLinksetTable(t, file).Checkpoint, hub.Start("ingest", "osv", feed(t, 150, 2))
	Eventually(t, "the example moves", func() bool { return readLinksetTable(t, file).Checkpoint != before })
	kill()
	ingest.Wait()
	hub.Ingest(feed(t, 150, 3))
	start("-nats", hub.NATS.URL())
	inStep("after it was killed")

	api.Process.Stop()
	hub.Ingest(feed(t, 150, 4))
	hub.Serve("up", "--listen", strings.TrimPrefix(api.URL, "http://"))
	inStep("after the hub's restart")
	t.Run("curl resumes", recipe)

	before, rebuild := readLinksetTable(t, file).Checkpoint, hub.Start("rebuild")
	var first linksetTable
	Eventually(t, "the example is whole in a new epoch", func() bool {
		first = readLinksetTable(t, file)
		return first.Checkpoint.Whole && first.Checkpoint.Epoch != before.Epoch
	})
	if rebuild.Wait() != 0 {
		t.Fatal("the rebuild failed")
	}
	first.expectTheHubs(t, hub, "the example, as soon as it was whole after a rebuild")
	t.Run("curl starts again", recipe)
}
