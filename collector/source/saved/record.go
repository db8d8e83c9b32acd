package saved

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// record is an entry of a structured export. The stores differ in their formats, and mostly agree on the names of fields.
type record struct {
	message, host, time, uptime       string
	transport, facility, program, pid string
}

// field returns where the value of a name goes, or nil. The name of a nested field has dots between its parts.
func (r *record) field(name string) *string {
	name = strings.ToLower(strings.TrimSpace(name))
	for _, nested := range []string{".name", ".stringvalue"} {
		name = strings.TrimSuffix(name, nested)
	}
	switch strings.TrimLeft(name[strings.LastIndexByte(name, '.')+1:], "@_") {
	case "message", "msg", "log", "line", "textpayload", "raw", "content", "body", "value", "syslogmessage":
		return &r.message
	case "hostname", "host", "node_name", "nodename", "computer":
		return &r.host
	case "realtime_timestamp", "timestamp", "time", "date", "ts", "timegenerated", "timeunixnano", "lasttimestamp":
		return &r.time
	case "source_monotonic_timestamp":
		return &r.uptime
	case "transport":
		return &r.transport
	case "syslog_facility", "facility":
		return &r.facility
	case "syslog_identifier", "ident", "appname", "program", "programname", "process", "processname":
		return &r.program
	case "pid", "syslog_pid":
		return &r.pid
	}
	return nil
}

// set keeps the first value for each field.
func (r *record) set(name, value string) {
	if field := r.field(name); field != nil && *field == "" {
		*field = strings.TrimRight(value, " \t")
	}
}

// within fills in what a record lacks from the one that encloses it.
func (r record) within(outer record) record {
	return record{
		message: r.message, host: cmp.Or(r.host, outer.host), time: cmp.Or(r.time, outer.time), uptime: cmp.Or(r.uptime, outer.uptime),
		transport: cmp.Or(r.transport, outer.transport), facility: cmp.Or(r.facility, outer.facility),
		program: cmp.Or(r.program, outer.program), pid: cmp.Or(r.pid, outer.pid),
	}
}

// writer says what the fields show of who wrote the message. They may show neither.
func (r record) writer() (kernel, process bool) {
	ofKernel := func(value string) bool { return value == "0" || strings.HasPrefix(strings.ToLower(value), "kern") }
	for _, value := range []string{r.transport, r.facility, r.program} {
		kernel, process = kernel || ofKernel(value), process || value != "" && !ofKernel(value)
	}
	return kernel && !process, process
}

// readRecord reads a record's message as lines of text, which may have prefixes of their own.
func (r *reader) readRecord(entry record) {
	if r.readJSON(entry.message, 0) || !r.wants([]byte(entry.message)) {
		return
	}
	r.addWanted(entry)
}

func (r *reader) addWanted(entry record) {
	if strings.HasPrefix(entry.message, "{") && r.readRecords(entry.message, entry) {
		return
	}
	kernel, process := entry.writer()
	lines := strings.Split(entry.message, "\n")
	if kernel {
		// It is one message, and a name in it may have a line break.
		lines = []string{entry.message}
	}
	var before message
	for _, line := range lines {
		m := parseMessage(clean(line))
		if m.sentence == nil {
			continue
		}
		if before.sentence != nil && !m.dated() {
			// The later lines of a message have no prefix.
			later := before
			later.sentence, later.text, later.whole, later.continues = m.sentence, m.text, m.whole, true
			r.addRecord(later)
			continue
		}
		m.continues = before.sentence != nil
		m.byProcess, m.host = m.byProcess || process, cmp.Or(m.host, entry.host)
		m.tagged = m.tagged || m.host != "" || kernel
		if entry.program != "" && process {
			m.writer.Comm = entry.program
			m.writer.PID, _ = strconv.Atoi(entry.pid)
		}
		if parseTime(m.date).IsZero() {
			m.time = parseTime(entry.time)
		}
		if m.time.IsZero() {
			m.date = cmp.Or(m.date, entry.time)
		}
		if microseconds, err := strconv.ParseUint(entry.uptime, 10, 53); err == nil {
			m.uptime, m.hasUptime = time.Duration(microseconds)*time.Microsecond, true
		}
		before = m
		r.addRecord(m)
	}
}

// readRecords reads a line of JSON from a log store, and returns false for any other line.
func (r *reader) readRecords(text string, outer record) (read bool) {
	for {
		// A line can be some of an array's elements.
		text = strings.TrimLeft(text, " \t,")
		if !strings.HasPrefix(text, "{") && !strings.HasPrefix(strings.TrimLeft(text, "[ "), "{") && !strings.HasPrefix(text, `["`) {
			return read
		}
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		var value any
		if decoder.Decode(&value) != nil {
			if rest := strings.TrimLeft(text, "[ "); rest != text {
				text = rest
				continue
			}
			return read
		}
		r.walk(value, outer, 0)
		read, text = true, text[decoder.InputOffset():]
	}
}

// walk reads the records in a value, each with the fields of the objects around it.
func (r *reader) walk(value any, outer record, depth int) {
	if depth > maxWrappers {
		return
	}
	var own record
	switch value := value.(type) {
	case string:
		own.message = value
	case map[string]any:
		lists := own.flatten("", value, depth)
		for _, list := range lists {
			r.walk(list, own.within(outer), depth+1)
		}
	case []any:
		// Loki has a pair of a time and a line.
		if stamp, _ := head(value).(string); len(value) > 1 && !parseEpoch(stamp).IsZero() {
			outer.time, value = stamp, value[1:2]
		}
		for _, item := range value {
			r.walk(item, outer, depth+1)
		}
	}
	if own.message != "" {
		// The line that held it has passed the sieve, but an indented object is read without one.
		if clues.finds([]byte(own.message)) {
			r.wants([]byte(own.message))
		}
		r.addWanted(own.within(outer))
	}
}

func head(list []any) any {
	if len(list) == 0 {
		return nil
	}
	return list[0]
}

// flatten takes the fields of an object and then of those inside it, and returns the lists among them.
func (r *record) flatten(path string, object map[string]any, depth int) (lists []any) {
	var nested []string
	for _, name := range slices.Sorted(maps.Keys(object)) {
		switch value := object[name].(type) {
		case string:
			r.set(path+name, value)
		case json.Number:
			r.set(path+name, value.String())
		case []any:
			lists = append(lists, value)
		case map[string]any:
			nested = append(nested, name)
		}
	}
	for _, name := range nested {
		if inner, _ := object[name].(map[string]any); depth < maxWrappers {
			lists = append(lists, r.flatten(name+".", inner, depth+1)...)
		}
	}
	return lists
}
