package scene

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// JSON is a value that oomwhy printed. Tests spell its field names out, so that
// a renamed field fails them.
type JSON struct{ value any }

// ParseJSON fails the test on anything but one JSON value.
func ParseJSON(t testing.TB, text string) JSON {
	t.Helper()
	var j JSON
	if err := json.Unmarshal([]byte(text), &j.value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return j
}

// ParseLines reads JSON Lines, without a last line that is still being written.
func ParseLines(t testing.TB, text string) (values []JSON) {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.HasSuffix(line, "\n") {
			values = append(values, ParseJSON(t, line))
		}
	}
	return values
}

// Get follows a path such as "victims.0.pid". It returns nil for what is left out.
func (j JSON) Get(path string) any {
	value := j.value
	for step := range strings.SplitSeq(path, ".") {
		list, isList := value.([]any)
		if index, err := strconv.Atoi(step); isList && err == nil && index < len(list) {
			value = list[index]
		} else {
			object, _ := value.(map[string]any)
			value = object[step]
		}
	}
	return value
}

// Text returns the string at a path, or "".
func (j JSON) Text(path string) string {
	text, _ := j.Get(path).(string)
	return text
}

// Int returns the number at a path, or 0.
func (j JSON) Int(path string) int64 {
	number, _ := j.Get(path).(float64)
	return int64(number)
}

// List returns the array at a path.
func (j JSON) List(path string) (items []JSON) {
	list, _ := j.Get(path).([]any)
	for _, item := range list {
		items = append(items, JSON{item})
	}
	return items
}

// Want is values by path. nil wants a field left out; a Between wants a number in a range.
type Want map[string]any

// Between is an inclusive range.
type Between [2]float64

// Matches says whether every wanted value is there.
func (j JSON) Matches(want Want) bool { return len(j.mismatches(want)) == 0 }

// Expect fails the test for each value that differs.
func (j JSON) Expect(t testing.TB, want Want) {
	t.Helper()
	if wrong := j.mismatches(want); len(wrong) > 0 {
		t.Errorf("%s\nin %s", strings.Join(wrong, "\n"), j)
	}
}

func (j JSON) mismatches(want Want) (wrong []string) {
	for path, wanted := range want {
		got := j.Get(path)
		ok := JSON{got}.String() == JSON{wanted}.String()
		if limits, isRange := wanted.(Between); isRange {
			number, isNumber := got.(float64)
			ok = isNumber && number >= limits[0] && number <= limits[1]
		}
		if !ok {
			wrong = append(wrong, fmt.Sprintf("%s = %s, want %s", path, JSON{got}, JSON{wanted}))
		}
	}
	return wrong
}

func (j JSON) String() string {
	text, _ := json.Marshal(j.value)
	return string(text)
}

// Select returns the values that match.
func Select(values []JSON, want Want) (matching []JSON) {
	for _, value := range values {
		if value.Matches(want) {
			matching = append(matching, value)
		}
	}
	return matching
}
