package otlp

import (
	"maps"
	"slices"
)

// These types are the part of OTLP's ExportLogsServiceRequest that is used.
// In its JSON, enums are numbers and 64-bit integers are strings.

type request struct {
	ResourceLogs [1]resourceLogs `json:"resourceLogs"`
}

type resourceLogs struct {
	Resource  resource     `json:"resource"`
	ScopeLogs [1]scopeLogs `json:"scopeLogs"`
}

type resource struct {
	Attributes []keyValue `json:"attributes"`
}

type scopeLogs struct {
	Scope      scope        `json:"scope"`
	LogRecords [1]logRecord `json:"logRecords"`
}

type scope struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

type logRecord struct {
	Time           int64      `json:"timeUnixNano,string,omitempty"`
	ObservedTime   int64      `json:"observedTimeUnixNano,string"`
	SeverityNumber int        `json:"severityNumber"`
	SeverityText   string     `json:"severityText"`
	EventName      string     `json:"eventName"`
	Body           anyValue   `json:"body"`
	Attributes     []keyValue `json:"attributes"`
}

type keyValue struct {
	Key   string   `json:"key"`
	Value anyValue `json:"value"`
}

// anyValue has one field set.
type anyValue struct {
	String string   `json:"stringValue,omitempty"`
	Int    *int64   `json:"intValue,string,omitempty"`
	Double *float64 `json:"doubleValue,omitempty"`
}

// attributes holds each key once, as OTLP demands. Its methods leave out what is unknown.
type attributes map[string]anyValue

func (a attributes) text(key, value string) {
	if value != "" {
		a[key] = anyValue{String: value}
	}
}

// figure takes nil for unknown. OTLP's integers are signed, so it has no room for the largest.
func (a attributes) figure(key string, value *uint64) {
	if value != nil && int64(*value) >= 0 {
		a[key] = anyValue{Int: new(int64(*value))}
	}
}

// count takes 0 for unknown.
func (a attributes) count(key string, value uint64) {
	if value != 0 {
		a.figure(key, &value)
	}
}

func (a attributes) list() []keyValue {
	list := make([]keyValue, 0, len(a))
	for _, key := range slices.Sorted(maps.Keys(a)) {
		list = append(list, keyValue{key, a[key]})
	}
	return list
}
