package saved

import (
	"bytes"
	"encoding/binary"

	"github.com/oomwhy/oomwhy/collector/event"
)

// journal reads journalctl's formats export and verbose, which have a line for each field.
// The one library for them needs cgo.
type journal struct {
	open  bool
	entry record
	// margin is the indentation of the fields. Verbose indents the later lines of a value further.
	margin int
	// name and value are of the field being read. counted says that the value starts with its length, as one with a line break does in export.
	name    string
	value   []byte
	counted bool
}

const lengthSize = 8

// takes reads a line if it belongs to an entry, and passes on each entry that is complete.
func (j *journal) takes(line []byte, read func(record)) bool {
	if j.counted {
		j.readCounted(line)
		return true
	}
	if len(line) == 0 {
		return j.open
	}
	verbose := line[len(line)-1] == ']' && line[0] != ' ' && bytes.Contains(line, []byte(" [s=")) && bytes.Contains(line, []byte(";i="))
	if !j.open && !verbose && line[0] != '_' {
		return false
	}
	text := bytes.TrimLeft(line, " ")
	indent := len(line) - len(text)
	name, value, hasValue := bytes.Cut(text, []byte("="))
	switch {
	case verbose:
		j.end(read)
		date, _, _ := bytes.Cut(line, []byte(" [s="))
		j.open, j.margin, j.entry.time = true, len("    "), string(date)
		return true
	case bytes.HasPrefix(line, []byte("__CURSOR=")), bytes.HasPrefix(line, []byte("__REALTIME_TIMESTAMP=")) && (!j.open || j.entry.time != "" || j.name == "__REALTIME_TIMESTAMP"):
		j.end(read)
		j.open = true
	case !j.open:
		return false
	case indent > j.margin:
		j.add(append([]byte("\n"), text...))
		return true
	case indent < j.margin || len(name) == 0 || len(bytes.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")) > 0:
		j.end(read)
		return false
	}
	j.endField()
	j.name, j.counted = string(name), !hasValue
	j.add(value)
	return true
}

func (j *journal) add(text []byte) {
	j.value = append(j.value, text[:min(len(text), event.LongestLine-len(j.value))]...)
}

// readCounted goes by the length, so that lines within a process's message cannot pass for fields.
func (j *journal) readCounted(line []byte) {
	j.add(append(line[:len(line):len(line)], '\n'))
	if len(j.value) <= lengthSize {
		return
	}
	if length := binary.LittleEndian.Uint64(j.value); uint64(len(j.value)-lengthSize) > length || len(j.value) == event.LongestLine {
		j.value, j.counted = j.value[lengthSize:len(j.value)-1], false
	}
}

func (j *journal) endField() {
	j.entry.set(j.name, string(j.value))
	j.name, j.value = "", j.value[:0]
}

func (j *journal) end(read func(record)) {
	if !j.open {
		return
	}
	j.endField()
	entry := j.entry
	*j = journal{value: j.value}
	read(entry)
}
