package otlp

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is an encoded protobuf message, and its methods add a field by its number in opentelemetry-proto.
// The generated packages would add their types and descriptors to every daemon's memory.
type message []byte

func (m message) nested(number protowire.Number, value message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), value)
}

// text replaces each byte that is not UTF-8, as JSON does. A workload can put
// such bytes in its names, and a decoder may refuse the whole request for one.
func (m message) text(number protowire.Number, value string) message {
	return m.nested(number, message(string([]rune(value))))
}

func (m message) varint(number protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), value)
}

func (m message) fixed64(number protowire.Number, value uint64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, number, protowire.Fixed64Type), value)
}

func (m message) attributes(number protowire.Number, list []keyValue) message {
	for _, pair := range list {
		m = m.nested(number, message{}.text(1, pair.Key).nested(2, pair.Value.protobuf()))
	}
	return m
}

func (r request) protobuf() message { return message{}.nested(1, r.ResourceLogs[0].protobuf()) }

func (r resourceLogs) protobuf() message {
	return message{}.nested(1, message{}.attributes(1, r.Resource.Attributes)).nested(2, r.ScopeLogs[0].protobuf())
}

func (s scopeLogs) protobuf() message {
	return message{}.nested(1, message{}.text(1, s.Scope.Name).text(2, s.Scope.Version)).nested(2, s.LogRecords[0].protobuf())
}

func (r logRecord) protobuf() message {
	return message{}.
		fixed64(1, uint64(r.Time)).
		varint(2, uint64(r.SeverityNumber)).
		text(3, r.SeverityText).
		nested(5, r.Body.protobuf()).
		attributes(6, r.Attributes).
		fixed64(11, uint64(r.ObservedTime)).
		text(12, r.EventName)
}

func (v anyValue) protobuf() message {
	switch {
	case v.Int != nil:
		return message{}.varint(3, uint64(*v.Int))
	case v.Double != nil:
		return message{}.fixed64(4, math.Float64bits(*v.Double))
	}
	return message{}.text(1, v.String)
}

// rejectedRecords reads partial_success.rejected_log_records of a reply. It is 0 if that is missing or broken.
func (m message) rejectedRecords() int64 {
	partialSuccess, _ := protowire.ConsumeBytes(m.from(1, protowire.BytesType))
	count, _ := protowire.ConsumeVarint(message(partialSuccess).from(1, protowire.VarintType))
	return int64(count)
}

// from returns the message from a field's value on, or nil.
func (m message) from(number protowire.Number, kind protowire.Type) []byte {
	for {
		found, foundKind, length := protowire.ConsumeField(m)
		if length < 0 {
			return nil
		}
		if found == number && foundKind == kind {
			_, _, tagLength := protowire.ConsumeTag(m)
			return m[tagLength:]
		}
		m = m[length:]
	}
}
