package collector

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/oomwhy/oomwhy/cgroupfs"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/internal/hosttest"
	"github.com/oomwhy/oomwhy/collector/ledger"
	"github.com/oomwhy/oomwhy/collector/source"
	"github.com/oomwhy/oomwhy/collector/workload"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// These two are as the first release stored them. Later ones must open them unchanged.
const (
	format1Mark       = `{"boot_id":"boot-1","uptime_ns":1000000000,"kills":7,"cursor":{"ring":12,"offset":4096,"lost_records":1,"lost_visits":2}}`
	format1Checkpoint = `{"ledger":{"version":1,"totals":{"oom_events":{"limit_exceeded":3},"userspace_kills":1,"lost":{"ring_full":1}},` +
		`"series":[{"labels":{"workload":"web.service"},"oom_events":{"limit_exceeded":{"count":3,"last":"2026-01-02T03:04:05Z"}},"victims":4,` +
		`"userspace_kills":1,"pressure":{"vmpressure":{"low":229,"medium":7,"critical":4}},` +
		`"latest":{"workload":{"cgroup":"/system.slice/web.service","unit":"web.service"},"limitation":{"reason":"limit_exceeded",` +
		`"scope":"own","certainty":"observed","message":"m"},"kill_seq":5,"kill_time":"2026-01-02T03:04:05Z"}}]},` +
		`"final":true,"pressure":{"271":{"low":229,"medium":7,"critical":4}}}`
)

var (
	storedCursor   = source.Cursor{Ring: 12, Offset: 4096, LostRecords: 1, LostVisits: 2}
	storedPressure = event.Levels{Low: 229, Medium: 7, Critical: 4}
)

// restart is a collector after Restore, on a host that has counted 10 kills.
type restart struct {
	*Collector
	cursor source.Cursor
	uptime time.Duration
	log    strings.Builder
}

// restore takes an empty checkpoint or mark for a missing one.
func restore(t *testing.T, bootID, checkpoint, mark string, events ...*event.Event) *restart {
	t.Helper()
	r, h := &restart{}, hosttest.New()
	h.Counts.Kills = 10
	var err error
	r.Collector, err = newOn(h, Options{
		BootID: bootID, Log: zerolog.New(&r.log), Names: workload.NewDirectory(workload.Config{Rootfs: t.TempDir()}),
		Limits: ledger.Limits{MaxLive: 9, MaxDead: 9, Retention: time.Hour},
	})
	if err != nil {
		t.Fatal(err)
	}
	r.cursor, r.uptime = r.Restore(append(json.RawMessage(nil), checkpoint...), slices.Values(events), append(json.RawMessage(nil), mark...))
	return r
}

// missed is how many kills would be blamed on the daemon's absence.
func (r *restart) missed() uint64 {
	reconciler := r.position.reconciler
	reconciler.Start(10)
	reconciler.Check(10, false, 0)
	whileDown, _ := reconciler.Check(10, false, time.Minute)
	return whileDown
}

func (r *restart) limitKills() uint64 { return r.ledger.Totals().OOMEvents[event.ReasonLimitExceeded] }

func limitKill() *event.Event {
	return &event.Event{Kind: event.KindOOMKill, Limitation: &event.Limitation{Reason: event.ReasonLimitExceeded}}
}

func TestFormat1IsRestoredInTheSameBoot(t *testing.T) {
	r := restore(t, "boot-1", format1Checkpoint, format1Mark, limitKill())
	if r.cursor != storedCursor || r.uptime != time.Second || r.missed() != 3 || r.position.pressure[271] != storedPressure || r.log.Len() > 0 {
		t.Errorf("cursor %+v at %v, %d missed, pressure %v, log %q", r.cursor, r.uptime, r.missed(), r.position.pressure, &r.log)
	}
	if totals := r.ledger.Totals(); r.limitKills() != 4 || totals.UserspaceKills != 1 || totals.Lost[event.GapRingFull] != 1 {
		t.Errorf("the totals are %+v", totals)
	}
	labels, last := event.Labels{Workload: "web.service"}, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	want := []event.Series{{
		Labels: labels, OOMEvents: map[event.Reason]event.Tally{"limit_exceeded": {Count: 3, Last: last}}, Victims: 4, UserspaceKills: 1,
		Pressure: map[event.PressureSource]event.Levels{"vmpressure": storedPressure},
	}}
	if diff := cmp.Diff(want, r.ledger.Series()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if record, _ := r.ledger.Record(labels); record.LastKillSeq != 5 || !record.LastKillTime.Equal(last) || record.Workload.Unit != "web.service" || record.Limitation == nil {
		t.Errorf("the last kill is %+v", record)
	}
}

func TestAnotherBootKeepsTheCountersAndNoPosition(t *testing.T) {
	// Where no boot id can be read, an uptime that has not come yet gives the reboot away.
	for bootID, mark := range map[string]string{"boot-2": format1Mark, "": `{"uptime_ns":9000000000000000000,"kills":7,"cursor":{"ring":12}}`} {
		r := restore(t, bootID, format1Checkpoint, mark)
		if r.cursor != (source.Cursor{}) || r.uptime != 0 || r.missed() != 10 || r.position.pressure != nil || r.limitKills() != 3 {
			t.Errorf("%q: cursor %+v at %v, %d missed, pressure %v, %d kills", bootID, r.cursor, r.uptime, r.missed(), r.position.pressure, r.limitKills())
		}
	}
}

func TestWithoutAMarkNoEarlierKillIsAGap(t *testing.T) {
	for _, mark := range []string{"", format1Mark[:40], `{"kills":"many"}`} {
		if r := restore(t, "boot-1", "", mark); r.cursor != (source.Cursor{}) || r.missed() != 0 || r.log.Len() > 0 {
			t.Errorf("%q: cursor %+v, %d missed, log %q", mark, r.cursor, r.missed(), &r.log)
		}
	}
}

func TestADamagedCheckpointCostsOnlyItsCounters(t *testing.T) {
	for _, checkpoint := range []string{format1Checkpoint[:200], "{}", "[]", strings.Replace(format1Checkpoint, `"version":1`, `"version":99`, 1)} {
		r := restore(t, "boot-1", checkpoint, format1Mark, limitKill())
		if r.cursor != storedCursor || r.missed() != 3 || r.limitKills() != 1 || r.position.pressure != nil || !strings.Contains(r.log.String(), "read the checkpoint") {
			t.Errorf("%.30q: cursor %+v, %d missed, %d kills, pressure %v, log %q", checkpoint, r.cursor, r.missed(), r.limitKills(), r.position.pressure, &r.log)
		}
	}
}

// lastCheckpoint is a Stream that is only asked to checkpoint.
type lastCheckpoint struct {
	Stream
	mark, state string
}

func (s *lastCheckpoint) Checkpoint(mark, state json.RawMessage) {
	s.mark, s.state = string(mark), string(state)
}

func TestPressureSurvivesOnlyAnOrderlyStop(t *testing.T) {
	for final, want := range map[bool]event.Levels{true: storedPressure, false: {}} {
		before, stream := restore(t, "boot-1", format1Checkpoint, format1Mark), &lastCheckpoint{}
		before.options.Stream, before.position.cursor = stream, storedCursor
		before.assemble(t.Context(), Sources{})
		before.cgroups.Added(cgroupfs.Cgroup{Path: "/system.slice/web.service", ID: 271})
		before.checkpoint(final)

		r := restore(t, "boot-1", stream.state, stream.mark)
		if r.cursor != storedCursor || r.missed() != 3 || r.limitKills() != 3 {
			t.Fatalf("final %t: cursor %+v, %d missed, %d kills", final, r.cursor, r.missed(), r.limitKills())
		}
		if series := r.ledger.Series()[0].Pressure[event.FromVMPressure]; series != want || r.position.pressure[271] != want {
			t.Errorf("final %t: the series has %+v and the cgroup %+v, want %+v", final, series, r.position.pressure[271], want)
		}
	}
}
