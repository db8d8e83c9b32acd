package scene

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// ValidateEvents checks JSON Lines against docs/event.schema.json, which the launcher brings in.
func ValidateEvents(t testing.TB, lines string) {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile("/bin/event.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range ParseLines(t, lines) {
		if err := schema.Validate(e.value); err != nil {
			t.Errorf("%v\nin %s", err, e)
		}
	}
}

// LintMetrics checks that a scrape parses and passes promlint.
func LintMetrics(t testing.TB, metrics string) {
	t.Helper()
	if problems, err := promlint.New(strings.NewReader(metrics)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v %v", err, problems)
	}
}
