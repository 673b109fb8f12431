package e2e_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
)

const manifests = "../ops/deploy/kubernetes"

// object has the fields that the test reads, of every kind of manifest.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Template struct {
			Spec struct{ Containers []container }
		}
		Target   struct{ Name string } `yaml:"scaleTargetRef"`
		Most     int                   `yaml:"maxReplicaCount"`
		Triggers []struct{ Metadata struct{ Query string } }
	}
	Resources []string
	Patches   []struct{ Path string }
	Settings  []struct{ Literals []string } `yaml:"configMapGenerator"`
}

type container struct {
	Args      []string
	Env       []struct{ Name string }
	Liveness  httpProbe `yaml:"livenessProbe"`
	Readiness httpProbe `yaml:"readinessProbe"`
}

type httpProbe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

func readManifests(t *testing.T, names ...string) (objects []object) {
	t.Helper()
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(manifests, name))
		Must(t, err)
		for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
			var o object
			if err = decoder.Decode(&o); errors.Is(err, io.EOF) {
				break
			}
			Must(t, err)
			objects = append(objects, o)
		}
	}
	return objects
}

func TestTheKubernetesManifestsFitTheBinary(t *testing.T) {
	t.Parallel()
	hub := hubtest.Shared(t)
	addTenantsDatabase(t, hub)
	kustomization := readManifests(t, "kustomization.yaml")[0]
	common := readManifests(t, kustomization.Patches[0].Path)[0].Spec.Template.Spec.Containers[0]
	help := strings.Join(strings.Fields(hub.Do("run", "--help")), " ")
	offered := func(pattern, name string) {
		t.Helper()
		if !regexp.MustCompile(pattern).MatchString(help) {
			t.Errorf("run has no %s", name)
		}
	}

	settings := map[string]string{}
	for _, literal := range kustomization.Settings[0].Literals {
		name, value, _ := strings.Cut(literal, "=")
		settings[name] = value
		offered(`\$`+name+`\b`, name)
	}
	var roles []string
	var scalers []object
	for _, o := range readManifests(t, kustomization.Resources...) {
		switch o.Kind {
		case "ScaledObject":
			scalers = append(scalers, o)
		case "Deployment":
			c := o.Spec.Template.Spec.Containers[0]
			if roles = append(roles, o.Metadata.Name); !slices.Equal(c.Args[:2], []string{"run", o.Metadata.Name}) {
				t.Errorf("%s runs %q", o.Metadata.Name, c.Args)
			}
			for _, arg := range c.Args[2:] {
				flag, _, _ := strings.Cut(arg, "=")
				offered(` `+flag+`[= ]`, flag)
			}
			for _, variable := range slices.Concat(c.Env, common.Env) {
				offered(`\$`+variable.Name+`\b`, variable.Name)
			}
		}
	}
	offered(`Any of: `+strings.Join(roles, ", ")+`\.`, "such list of roles as "+strings.Join(roles, ", "))

	// The API is left out because it is not ready until the hub holds something.
	workers := slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return role == "api" })
	process := hub.Start(slices.Concat([]string{"run", "--health-listen=127.0.0.1:0", "--watch", "osv=" + feed(t, 3, 1),
		"--partitions", settings["VULNSTREAM_PARTITIONS"]}, workers)...)
	url := process.Await(`url="?(http://[^"\s/]+)`)
	get := func(path string) (body string, ok bool) {
		response, err := http.Get(url + path)
		Must(t, err)
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		Must(t, err)
		return string(content), response.StatusCode == http.StatusOK
	}
	for _, path := range []string{common.Liveness.Get.Path, common.Readiness.Get.Path} {
		Eventually(t, path+" passes", func() bool { _, ok := get(path); return ok })
	}

	var scaled []string
	for _, scaler := range scalers {
		stage := scaler.Spec.Target.Name
		if scaled = append(scaled, stage); strconv.Itoa(scaler.Spec.Most) != settings["VULNSTREAM_PARTITIONS"] {
			t.Errorf("%s scales to %d workers", stage, scaler.Spec.Most)
		}
		for _, trigger := range scaler.Spec.Triggers {
			if !strings.Contains(trigger.Metadata.Query, `{stage="`+stage+`"}`) {
				t.Errorf("%s scales on %s", stage, trigger.Metadata.Query)
			}
			for _, series := range regexp.MustCompile(`(vulnstream_\w+)(?:\{(.*?)\})?`).FindAllStringSubmatch(trigger.Metadata.Query, -1) {
				served := regexp.MustCompile(`(?m)^` + series[1] + `\{.*` + regexp.QuoteMeta(series[2]))
				Eventually(t, series[0]+" is served", func() bool { metrics, _ := get("/metrics"); return served.MatchString(metrics) })
			}
		}
	}
	expectSame(t, "the stages that scale", strings.Join(scaled, " "), Value[string](t, hub.DB, `
		SELECT string_agg(DISTINCT stage, ' ' ORDER BY stage DESC) FROM checkpoints WHERE partition = $1`, scalers[0].Spec.Most-1))
}
