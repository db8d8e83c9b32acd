package api

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/oomwhy/oomwhy/collector/event"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile("../../docs/event.schema.json")
	must(t, err)
	return schema
}

// enumValues reads the typed string constants of package event from its source,
// since reflection cannot list them.
func enumValues(t *testing.T) map[string][]string {
	paths, err := filepath.Glob("../../collector/event/*.go")
	must(t, err)
	paths = append(paths, "../../internal/mem/split.go")
	enums := map[string][]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		must(t, err)
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 {
				continue
			}
			name, named := spec.Type.(*ast.Ident)
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok && named && literal.Kind == token.STRING {
				value, err := strconv.Unquote(literal.Value)
				must(t, err)
				enums[name.Name] = append(enums[name.Name], value)
			}
		}
	}
	return enums
}

// jsonFields returns a struct's fields by JSON name, embedded ones included.
func jsonFields(goType reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(goType) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !field.Anonymous {
			fields[name] = field
		}
	}
	return fields
}

// flatten merges a schema with those it refers to.
func flatten(schema *jsonschema.Schema) jsonschema.Schema {
	if schema.Ref == nil {
		return *schema
	}
	flat := flatten(schema.Ref)
	flat.Properties = maps.Clone(flat.Properties)
	maps.Copy(flat.Properties, schema.Properties)
	flat.Required = slices.Concat(flat.Required, schema.Required)
	return flat
}

func compareSchema(t *testing.T, path string, goType reflect.Type, schema *jsonschema.Schema, enums map[string][]string) {
	flat := flatten(schema)
	switch kind := goType.Kind(); {
	case kind == reflect.Pointer:
		compareSchema(t, path, goType.Elem(), schema, enums)
	case kind == reflect.Slice:
		compareSchema(t, path+"[]", goType.Elem(), flat.Items2020, enums)
	case kind == reflect.String && goType.PkgPath() != "":
		var listed []string
		for _, value := range flat.Enum.Values {
			listed = append(listed, value.(string))
		}
		if !slices.Equal(listed, enums[goType.Name()]) {
			t.Errorf("%s: the schema has %v, Go has %v", path, listed, enums[goType.Name()])
		}
	case kind == reflect.Struct && goType != reflect.TypeFor[time.Time]():
		fields := jsonFields(goType)
		if got, want := slices.Sorted(maps.Keys(flat.Properties)), slices.Sorted(maps.Keys(fields)); !slices.Equal(got, want) {
			t.Fatalf("%s: the schema has %v, Go has %v", path, got, want)
		}
		for name, field := range fields {
			if slices.Contains(flat.Required, name) == strings.Contains(field.Tag.Get("json"), ",omit") {
				t.Errorf("%s.%s: the schema and Go differ on whether it can be left out", path, name)
			}
			compareSchema(t, path+"."+name, field.Type, flat.Properties[name], enums)
		}
	}
}

func TestTheSchemaHasEveryFieldAndValueOfTheGoTypes(t *testing.T) {
	compareSchema(t, "event", reflect.TypeFor[event.Event](), compileSchema(t), enumValues(t))
}

// fill sets everything under value to something valid that is not zero.
func fill(value reflect.Value, enums map[string][]string) {
	switch kind := value.Kind(); {
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), enums)
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), enums)
	case value.Type() == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(time.Unix(1, 0)))
	case kind == reflect.Struct:
		for _, field := range value.Fields() {
			fill(field, enums)
		}
	case kind == reflect.String:
		// The one string field that has fixed values and no type of its own takes this.
		value.SetString(append(enums[value.Type().Name()], event.MesosLimitExceeded)[0])
	case kind == reflect.Bool:
		value.SetBool(true)
	case value.CanFloat():
		value.SetFloat(0.5)
	case value.CanInt(), value.CanUint():
		value.Set(reflect.ValueOf(1).Convert(value.Type()))
	}
}

func TestTheSchemaJudgesEvents(t *testing.T) {
	var full event.Event
	fill(reflect.ValueOf(&full).Elem(), enumValues(t))
	fullJSON, err := json.Marshal(full)
	must(t, err)
	_, example, _ := strings.Cut(readManual(t), "```json\n")
	example, _, _ = strings.Cut(example, "```")
	const head = `{"schema": 1, "stream_id": "s", "seq": 1, "time": "2026-01-02T03:04:05Z", `

	schema := compileSchema(t)
	for text, valid := range map[string]bool{
		string(fullJSON): true,
		example:          true,
		head + `"kind": "gap", "added": 1, "gap": {"cause": "journal", "added": 1}}`: true,
		head + `"kind": "gap", "gap": {"cause": "journal", "lost": 0}}`:              false,
		head + `"kind": "gap", "gap": {"cause": "weather"}}`:                         false,
		head + `"kind": "oom_kill"}`:                                                 false,
	} {
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		must(t, err)
		if err := schema.Validate(document); (err == nil) != valid {
			t.Errorf("%s: %v, want valid to be %t", text, err, valid)
		}
	}
}

func readManual(t *testing.T) string {
	manual, err := os.ReadFile("../../docs/events.md")
	must(t, err)
	return string(manual)
}

func TestTheManualNamesEveryField(t *testing.T) {
	manual := readManual(t)
	for queue := []reflect.Type{reflect.TypeFor[event.Event](), reflect.TypeFor[event.Status]()}; len(queue) > 0; queue = queue[1:] {
		switch goType := queue[0]; {
		case goType.Kind() == reflect.Pointer, goType.Kind() == reflect.Slice:
			queue = append(queue, goType.Elem())
		case goType.Kind() == reflect.Struct && goType != reflect.TypeFor[time.Time]():
			for name, field := range jsonFields(goType) {
				if !strings.Contains(manual, "`"+name+"`") {
					t.Errorf("docs/events.md lacks %s of %s", name, goType)
				}
				queue = append(queue, field.Type)
			}
		}
	}
}
