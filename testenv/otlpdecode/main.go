// Command otlpdecode reads OTLP's logs with the OpenTelemetry Collector's own library. It takes
// request bodies on stdin: JSON as it is, and protobuf as a JSON string in base64. It prints a line of
// plain JSON for each record. It is a module of its own, which keeps that library out of oomwhy's.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
)

// record is a log record as the Collector understood it.
type record struct {
	Time       time.Time      `json:"time"`
	Severity   string         `json:"severity"`
	EventName  string         `json:"event_name"`
	Body       string         `json:"body"`
	Scope      string         `json:"scope"`
	Resource   map[string]any `json:"resource"`
	Attributes map[string]any `json:"attributes"`
}

func main() {
	if err := convert(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "otlpdecode:", err)
		os.Exit(1)
	}
}

func convert(in io.Reader, out io.Writer) error {
	bodies, lines := json.NewDecoder(in), json.NewEncoder(out)
	for bodies.More() {
		var body json.RawMessage
		if err := bodies.Decode(&body); err != nil {
			return err
		}
		logs, err := decode(body)
		if err != nil {
			return fmt.Errorf("%w in %s", err, body)
		}
		for _, r := range records(logs) {
			if err := lines.Encode(r); err != nil {
				return err
			}
		}
	}
	return nil
}

func decode(body []byte) (plog.Logs, error) {
	if body[0] != '"' {
		return decodeWhole(body)
	}
	var binary []byte
	if err := json.Unmarshal(body, &binary); err != nil {
		return plog.Logs{}, err
	}
	return new(plog.ProtoUnmarshaler).UnmarshalLogs(binary)
}

// decodeWhole fails unless the library would write the same body itself. It
// passes over a field that it does not know, so decoding alone proves little.
func decodeWhole(body []byte) (plog.Logs, error) {
	logs, err := new(plog.JSONUnmarshaler).UnmarshalLogs(body)
	if err != nil {
		return logs, err
	}
	again, err := new(plog.JSONMarshaler).MarshalLogs(logs)
	var sent, understood any
	err = errors.Join(err, json.Unmarshal(body, &sent), json.Unmarshal(again, &understood))
	if err != nil {
		return logs, err
	}
	if !reflect.DeepEqual(sent, understood) {
		return logs, fmt.Errorf("the Collector understood %s", again)
	}
	return logs, nil
}

func records(logs plog.Logs) (all []record) {
	for _, resource := range logs.ResourceLogs().All() {
		for _, scope := range resource.ScopeLogs().All() {
			for _, r := range scope.LogRecords().All() {
				all = append(all, record{
					Time: r.Timestamp().AsTime(), Severity: r.SeverityNumber().String(), EventName: r.EventName(), Body: r.Body().Str(),
					Scope: scope.Scope().Name(), Resource: plain(resource.Resource().Attributes()), Attributes: plain(r.Attributes()),
				})
			}
		}
	}
	return all
}

// plain writes the dots of keys as underscores, since the tests' paths have dots between keys.
func plain(attributes pcommon.Map) map[string]any {
	values := map[string]any{}
	for key, value := range attributes.All() {
		values[strings.ReplaceAll(key, ".", "_")] = value.AsRaw()
	}
	return values
}
