package otlp

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
	"github.com/oomwhy/oomwhy/internal/version"
)

// These keep a record's attributes within the 64 KiB that Loki takes by
// default. A store that refused a large record would lose its verdict too.
const (
	maxOriginal = 32 << 10
	maxStacks   = 16 << 10
)

// newRequest makes one record of an event, whose own JSON is original.
func newRequest(e *event.Event, original []byte, extra map[string]string) request {
	diagnosis := diagnose.Of(e)
	own := recordAttributes(e, diagnosis)
	if len(original) <= maxOriginal {
		own.text("log.record.original", string(original))
	}
	record := logRecord{
		ObservedTime: time.Now().UnixNano(), EventName: "oomwhy." + string(e.Kind),
		Body: anyValue{String: body(e, diagnosis)}, Attributes: own.list(),
	}
	if !e.Time.IsZero() {
		record.Time = e.Time.UnixNano()
	}
	record.SeverityNumber, record.SeverityText = severity(e)
	return requestOf(record, resourceAttributes(e, extra))
}

// newStandIn makes the record that says that e was refused. It has no time but the
// present, since a log store may refuse a record for its age.
func newStandIn(e *event.Event, extra map[string]string) request {
	bare := &event.Event{StreamID: e.StreamID, Seq: e.Seq, Node: e.Node, Kind: e.Kind, Source: e.Source}
	record := logRecord{
		ObservedTime: time.Now().UnixNano(), EventName: "oomwhy.refused", Attributes: recordAttributes(bare, nil).list(),
		Body: anyValue{String: fmt.Sprintf("The receiver refused event %d (%s). On the node: oomwhy explain %[1]d", e.Seq, e.Kind)},
	}
	record.SeverityNumber, record.SeverityText = severity(e)
	return requestOf(record, resourceAttributes(bare, extra))
}

func requestOf(record logRecord, about attributes) request {
	return request{[1]resourceLogs{{
		Resource:  resource{about.list()},
		ScopeLogs: [1]scopeLogs{{Scope: scope{"oomwhy", version.Version()}, LogRecords: [1]logRecord{record}}},
	}}}
}

func severity(e *event.Event) (number int, text string) {
	switch {
	case e.IsKill():
		return 17, "ERROR"
	case e.IsAlarming():
		return 13, "WARN"
	}
	return 9, "INFO"
}

func body(e *event.Event, diagnosis *event.Diagnosis) string {
	text := string(e.Kind)
	if e.Workload != nil {
		text += " in " + render.Name(e.Workload)
	}
	text += ": " + render.Summary(e)
	if diagnosis != nil {
		text += " " + render.Text(diagnosis.Message)
	}
	return text
}

// resourceAttributes name the workload as a log store knows it from its own logs.
func resourceAttributes(e *event.Event, extra map[string]string) attributes {
	a := attributes{}
	a.text("service.name", "oomwhy")
	a.text("host.name", e.Node)
	for key, value := range extra {
		a.text(key, value)
	}
	w := e.Workload
	if w == nil {
		return a
	}
	a.text("container.id", w.ContainerID)
	if w.Namespace == "" && w.QoS == "" {
		// Podman has pods too, which are not Kubernetes's.
		a.text("container.name", w.Name)
		return a
	}
	a.text("k8s.node.name", e.Node)
	a.text("k8s.namespace.name", w.Namespace)
	a.text("k8s.pod.name", w.Pod)
	a.text("k8s.pod.uid", w.PodUID)
	a.text("k8s.container.name", w.Name)
	switch w.OwnerKind {
	case "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob", "ReplicationController":
		a.text("k8s."+strings.ToLower(w.OwnerKind)+".name", w.Owner)
	}
	return a
}

func recordAttributes(e *event.Event, diagnosis *event.Diagnosis) attributes {
	a := attributes{}
	a.text("log.record.uid", fmt.Sprintf("%s:%d", e.StreamID, e.Seq))
	a.text("oomwhy.stream_id", e.StreamID)
	a.count("oomwhy.seq", e.Seq)
	a.text("oomwhy.kind", string(e.Kind))
	a.text("oomwhy.source", string(e.Source))
	if w := e.Workload; w != nil {
		a.text("oomwhy.workload", w.Labels().Workload)
		a.text("oomwhy.cgroup", w.Cgroup)
		a.text("oomwhy.unit", w.Unit)
		a.text("oomwhy.image", w.Image)
		// OpenTelemetry has no attribute for some owners, such as an Argo Rollout.
		a.text("oomwhy.owner", w.Owner)
		a.text("oomwhy.owner_kind", w.OwnerKind)
	}
	if l := e.Limitation; l != nil {
		a.text("oomwhy.reason", string(l.Reason))
		a.text("oomwhy.scope", string(l.Scope))
		a.text("oomwhy.certainty", string(l.Certainty))
	}
	if m := e.Memory; m != nil {
		a.figure("oomwhy.usage_bytes", m.UsageBytes)
		a.figure("oomwhy.limit_bytes", m.LimitBytes)
		a.figure("oomwhy.request_bytes", m.RequestBytes)
	}
	if len(e.Victims) > 0 {
		a.count("process.pid", uint64(e.Victims[0].PID))
		a.text("process.executable.name", e.Victims[0].Comm)
		a.count("oomwhy.victims", uint64(len(e.Victims)+e.VictimsOmitted))
	}
	a.addDiagnosis(diagnosis)
	a.addOwnFields(e)
	return a
}

func (a attributes) addDiagnosis(d *event.Diagnosis) {
	if d == nil {
		return
	}
	a.text("oomwhy.cause", string(d.Cause))
	a.text("oomwhy.trend", string(d.Trend))
	a.text("oomwhy.fix", d.Fix)
	var changes []string
	for _, c := range d.Changes {
		changes = append(changes, c.Setting+"="+c.Value)
	}
	a.text("oomwhy.changes", strings.Join(changes, " "))
	if d.Culprit != nil {
		a.text("oomwhy.culprit", d.Culprit.Labels().Workload)
	}
}

// addOwnFields adds what only one kind of event has.
func (a attributes) addOwnFields(e *event.Event) {
	switch {
	case e.Pressure != nil:
		a.text("oomwhy.pressure.state", string(e.Pressure.State))
		a.text("oomwhy.pressure.phase", string(e.Pressure.Phase))
	case e.Warning != nil:
		a["oomwhy.warning.seconds_left"] = anyValue{Double: &e.Warning.SecondsLeft}
	case e.OOMError != nil:
		a.text("oomwhy.oom_error.limit", string(e.OOMError.Limit))
		a.figure("oomwhy.oom_error.limit_bytes", e.OOMError.LimitBytes)
		a.figure("oomwhy.oom_error.requested_bytes", e.OOMError.RequestedBytes)
		a.count("process.pid", uint64(e.OOMError.Process.PID))
		a.text("process.executable.name", e.OOMError.Process.Comm)
	case e.Sigkill != nil && e.Sender != nil:
		a.text("oomwhy.sigkill.sender", e.Sender.Comm)
	case e.Gap != nil:
		a.text("oomwhy.gap.cause", string(e.Gap.Cause))
		a.count("oomwhy.gap.lost", e.Gap.Lost)
	case e.Profile != nil:
		a.count("oomwhy.profile.kill_seq", e.Profile.KillSeq)
		a["oomwhy.profile.seconds"] = anyValue{Double: &e.Profile.Seconds}
		a.figure("oomwhy.profile.total_bytes", &e.Profile.TotalBytes)
		a.text("oomwhy.profile.stacks", fold(e.Profile.Stacks))
	}
}

// fold writes the stacks that fit in maxStacks as flame graph tools read them:
// a line each, with the outermost frame first and the bytes last.
func fold(stacks []event.Stack) string {
	var out strings.Builder
	for _, stack := range stacks {
		names := append(slices.Clone(stack.Frames), stack.Comm)
		slices.Reverse(names)
		for i, name := range names {
			names[i] = strings.ReplaceAll(render.Text(name), ";", ":")
		}
		line := fmt.Sprintf("%s %d\n", strings.Join(names, ";"), stack.Bytes)
		if out.Len()+len(line) <= maxStacks {
			out.WriteString(line)
		}
	}
	return out.String()
}
