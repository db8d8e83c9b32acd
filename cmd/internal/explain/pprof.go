package explain

import (
	"compress/gzip"
	"errors"
	"io"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/exporter/render"
)

// The numbers of the fields of profile.proto, message by message. They are encoded here, because
// importing google/pprof/profile would have every daemon compile 150 KiB of regular expressions as it starts.
const (
	profileSampleType, profileSample, profileMapping, profileLocation, profileFunction = 1, 2, 3, 4, 5
	profileString, profileTime, profileDuration, profileComment                        = 6, 9, 10, 13
	valueTypeName, valueTypeUnit                                                       = 1, 2
	sampleLocation, sampleValue, sampleLabel                                           = 1, 2, 3
	labelKey, labelText, labelNumber                                                   = 1, 2, 3
	mappingID, mappingFile, mappingHasFunctions                                        = 1, 5, 7
	locationID, locationMapping, locationLine                                          = 1, 2, 4
	lineFunction                                                                       = 1
	functionID, functionName                                                           = 1, 2
)

// WritePprof writes e, which must have a Profile. pprof prints names as they are, so they are made safe for a terminal.
func WritePprof(w io.Writer, e *event.Event) error {
	p := builder{strings: map[string]uint64{}, locations: map[string]uint64{}}
	p.text("") // The first string must be the empty one.
	p.add(profileSampleType, message{}.number(valueTypeName, p.text("first_touched")).number(valueTypeUnit, p.text("bytes")))
	// One mapping that claims to be resolved keeps pprof from looking for binaries.
	p.add(profileMapping, message{}.number(mappingID, 1).number(mappingFile, p.text(render.Name(e.Workload))).number(mappingHasFunctions, 1))
	rest := e.Profile.TotalBytes
	for _, stack := range e.Profile.Stacks {
		rest -= min(rest, stack.Bytes)
		p.add(profileSample, p.sample(stack))
	}
	// With this, pprof's percentages are those that oomwhy shows.
	if rest > 0 {
		p.add(profileSample, message{}.number(sampleLocation, p.location("[smaller stacks]")).number(sampleValue, rest))
	}
	comments := []string{"This is who first touched new memory, not who keeps it."}
	if e.Profile.Measure == event.MeasureKept {
		comments = append(comments, "Memory that was given back is left out.")
	}
	if e.Profile.Doubt != "" {
		comments = append(comments, e.Profile.Doubt)
	}
	for _, comment := range append(comments, e.Profile.Notes...) {
		index := p.text(comment)
		p.out = p.out.number(profileComment, index)
	}
	duration := time.Duration(e.Profile.Seconds * float64(time.Second))
	p.out = p.out.number(profileDuration, uint64(duration))
	if !e.Time.IsZero() {
		p.out = p.out.number(profileTime, uint64(e.Time.Add(-duration).UnixNano()))
	}
	compressed := gzip.NewWriter(w)
	_, err := compressed.Write(p.out)
	return errors.Join(err, compressed.Close())
}

// message is an encoded protocol buffer.
type message []byte

func (m message) number(field protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), value)
}

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// builder adds each string and location to the profile when it is first used.
type builder struct {
	out                message
	strings, locations map[string]uint64
}

func (p *builder) add(field protowire.Number, value []byte) { p.out = p.out.bytes(field, value) }

func (p *builder) sample(stack event.Stack) (m message) {
	for _, frame := range stack.Frames {
		m = m.number(sampleLocation, p.location(frame))
	}
	if stack.CutShort || len(stack.Frames) == 0 {
		m = m.number(sampleLocation, p.location("[cut short]"))
	}
	return m.number(sampleValue, stack.Bytes).
		bytes(sampleLabel, message{}.number(labelKey, p.text("comm")).number(labelText, p.text(stack.Comm))).
		bytes(sampleLabel, message{}.number(labelKey, p.text("pid")).number(labelNumber, uint64(stack.PID)))
}

func (p *builder) text(text string) uint64 {
	index, known := p.strings[text]
	if !known {
		index = uint64(len(p.strings))
		p.strings[text] = index
		p.add(profileString, []byte(render.Text(text)))
	}
	return index
}

// location returns the id that a frame's location and its function share.
func (p *builder) location(frame string) uint64 {
	id, known := p.locations[frame]
	if !known {
		id = uint64(len(p.locations) + 1)
		p.locations[frame] = id
		p.add(profileFunction, message{}.number(functionID, id).number(functionName, p.text(frame)))
		p.add(profileLocation, message{}.number(locationID, id).number(locationMapping, 1).bytes(locationLine, message{}.number(lineFunction, id)))
	}
	return id
}
