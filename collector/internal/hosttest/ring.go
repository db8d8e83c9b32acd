package hosttest

import (
	"errors"

	"github.com/oomwhy/oomwhy/bpf"
)

// This file is a made-up kill ring for tests that need no kernel.

// Ring implements killring.Ring. Its positions count records.
type Ring struct {
	Number uint32
	// Room is how many records fit, or 0 for any number.
	Room int

	records []*bpf.Record
	freed   uint64
	lost    bpf.Losses
}

// Submit adds a record, or counts its loss. A nil one cannot be decoded.
func (r *Ring) Submit(record *bpf.Record) {
	if r.Room > 0 && r.End()-r.freed >= uint64(r.Room) {
		r.lost.Records++
		r.lost.Visits += uint64(record.Visits)
		return
	}
	r.records = append(r.records, record)
}

// Free gives up the records before a position.
func (r *Ring) Free(upTo uint64) { r.freed = max(r.freed, upTo) }

// ID implements killring.Ring.
func (r *Ring) ID() uint32 { return r.Number }

// Start implements killring.Ring.
func (r *Ring) Start() uint64 { return r.freed }

// End implements killring.Ring.
func (r *Ring) End() uint64 { return uint64(len(r.records)) }

// Losses implements killring.Ring.
func (r *Ring) Losses() (bpf.Losses, error) { return r.lost, nil }

// Read implements killring.Ring.
func (r *Ring) Read(at uint64) (*bpf.Record, uint64, error) {
	switch {
	case at >= r.End():
		return nil, at, nil
	case at < r.freed || r.records[at] == nil:
		return nil, at + 1, errors.New("not a record")
	}
	return r.records[at], at + 1, nil
}
