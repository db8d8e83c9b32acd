package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/age"
)

var monday = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unit(n int) *Description {
	name := fmt.Sprintf("unit-%d.service", n)
	return &Description{Workload: event.Workload{Cgroup: "/system.slice/" + name, Unit: name}, LimitBytes: new(uint64(1 << 30))}
}

// step is the batch for the step that ends at a time, with that many units at one peak.
func step(end time.Time, units int, peak Pages, describe bool) *Batch {
	b := NewBatch(end)
	for n := range units {
		d := unit(n)
		if describe {
			b.Describe(IDOf(&d.Workload), d)
		}
		b.Add(IDOf(&d.Workload), Point{Start: end.Add(-Step).Unix(), Seconds: 300, Watched: 300, Low: 10, Mean: 20, Peak: peak})
	}
	return b
}

// store appends each batch at its own time, which is a true one unless the Dir has a clock.
func store(t testing.TB, d Dir, batches ...*Batch) {
	t.Helper()
	for _, b := range batches {
		at := d
		if at.clock == nil {
			at.clock = func() age.Reading { return age.Reading{Uptime: b.now.Sub(monday), Time: b.now} }
		}
		_, err := at.Append(b)
		must(t, err)
		must(t, os.Chtimes(d.pathOf(file{day: b.now.Truncate(day), fine: true}), time.Time{}, b.now))
	}
}

func read(t testing.TB, d Dir, q Query) *Stored {
	t.Helper()
	h, err := d.Read(q)
	must(t, err)
	return h
}

func (h *Stored) points() (n int) {
	for _, s := range h.Series {
		n += len(s.Points)
	}
	return n
}

func sizeOf(t testing.TB, d Dir) (total int64) {
	files, err := d.list()
	must(t, err)
	for _, f := range files {
		total += f.size
	}
	return total
}

// Format 1 is fixed: this directory must be read the same by every later version.
func TestTheFixtureOfFormat1(t *testing.T) {
	api := event.Workload{Cgroup: "/kubepods/pod1/c1", Namespace: "shop", Pod: "api-5d9c-x", Name: "app", Owner: "api", OwnerKind: "Deployment"}
	want := &Stored{Series: []*Series{{
		Description{Workload: api, LimitBytes: new(uint64(256 << 20)), RequestBytes: new(uint64(128 << 20)), CeilingBytes: 256 << 20, BriefPeakBytes: 200 << 20},
		[]Point{
			{Start: monday.Unix(), Seconds: 3600, Watched: 3300, Low: 1000, Mean: 30000, Peak: 51200, Cache: 500, Flags: Started},
			{Start: monday.Unix() + 2*86400, Seconds: 290, Watched: 290, Low: 60000, Mean: 62000, Peak: 65536, Flags: Killed | KilledAtLimit | Refaulted | Ended},
		},
	}}}
	if diff := cmp.Diff(want, read(t, In("testdata"), Query{Only: IDOf(&api)})); diff != "" {
		t.Error(diff)
	}
	var written bytes.Buffer
	b := NewBatch(monday.Add(2*day + Step))
	b.Describe(IDOf(&api), &want.Series[0].Description)
	b.Add(IDOf(&api), want.Series[0].Points[1])
	_, err := b.WriteTo(&written)
	must(t, err)
	fixture, err := os.ReadFile("testdata/history-1/2026-01-07.fine")
	if err != nil || !bytes.Equal(written.Bytes(), fixture) {
		t.Errorf("today's lines are\n%s, and the fixture's\n%s%v", &written, fixture, err)
	}
}

func TestOldDaysGetCoarserKeepTheirPeaksAndExpire(t *testing.T) {
	d, spike := In(t.TempDir()), monday.Add(3*day+2*time.Hour+25*time.Minute)
	end := monday.Add(16 * day)
	for at := monday.Add(Step); !at.After(end); at = at.Add(Step) {
		peak := Pages(30)
		if at.Equal(spike) {
			peak = 999
		}
		store(t, d, step(at, 1, peak, at.Minute() == 0))
	}
	var watched time.Duration
	points := read(t, d, Query{}).Series[0].Points
	for _, p := range points {
		watched += time.Duration(p.Watched) * time.Second
		age, holdsSpike := end.Sub(time.Unix(p.End(), 0)), p.Start < spike.Unix() && spike.Unix() <= p.End()
		if (p.Peak == 999) != holdsSpike || p.Low != 10 || p.Mean != 20 || age < day && p.Seconds != 300 || p.Seconds > 3600 {
			t.Fatalf("a point of age %v is %+v", age, p)
		}
	}
	if watched < Kept || watched > Kept+time.Hour || len(points) > 13*25+289 {
		t.Errorf("%d points cover %v", len(points), watched)
	}
	if got := read(t, d, Query{Since: end.Add(-time.Hour + 1e9), Until: end.Add(-31 * time.Minute)}).points(); got != 6 {
		t.Errorf("half an hour has %d points", got)
	}
}

func TestTheBoundHoldsAndTheNewestStays(t *testing.T) {
	d := In(t.TempDir())
	d.MaxBytes = 40 << 10
	at := monday
	for ; at.Before(monday.Add(10 * day)); at = at.Add(20 * time.Minute) {
		store(t, d, step(at, 10, 30, at.Hour() == 0 && at.Minute() == 0))
		if size := sizeOf(t, d); size > d.MaxBytes {
			t.Fatalf("%d bytes at %v", size, at)
		}
	}
	points := read(t, d, Query{}).Series[0].Points
	if oldest := at.Sub(time.Unix(points[0].Start, 0)); oldest < day || oldest > 5*day || at.Unix()-points[len(points)-1].End() != 1200 {
		t.Errorf("the oldest point is %v old, and the newest %+v", oldest, points[len(points)-1])
	}
	if _, err := d.Append(step(at, 400, 30, true)); err == nil || !strings.Contains(err.Error(), "today alone fills") {
		t.Errorf("a batch over the bound gives %v", err)
	}
}

func TestDamageCostsOnlyItsLine(t *testing.T) {
	d := In(t.TempDir())
	for i := range 20 {
		store(t, d, step(monday.Add(time.Duration(i+1)*Step), 3, 30, i%10 == 0))
	}
	path := filepath.Join(d.Path, "2026-01-05.fine")
	whole, err := os.ReadFile(path)
	must(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		damaged, at := bytes.Clone(whole), random.IntN(len(whole)-1)
		damaged[at] ^= byte(1 + random.IntN(255))
		h, err := Read(bytes.NewReader(damaged), Query{})
		must(t, err)
		// A lost newline costs the lines on both sides. The space after the checksum, and its case, carry nothing.
		if lost := 60 - h.points(); len(h.Series) != 3 || lost > 6 || lost > 0 && h.Damaged == 0 || h.Series[0].Points[0].Peak != 30 {
			t.Fatalf("damage at %d leaves %d points and %+v", at, h.points(), h)
		}
	}
	must(t, os.WriteFile(path, append(bytes.Repeat([]byte{0}, 3*maxLine+7), whole[:len(whole)-9]...), fileMode))
	store(t, d, step(monday.Add(21*Step), 3, 30, false))
	if h := read(t, d, Query{}); h.points() != 60 || h.Damaged != 2 {
		t.Errorf("after a hole and a torn end there are %d points and %+v", h.points(), h)
	}
}

func TestALaterFormatIsCountedAndLeftAlone(t *testing.T) {
	body := "2 anything at all"
	h, err := Read(strings.NewReader(fmt.Sprintf("%08x %s\n", crc32.ChecksumIEEE([]byte(body)), body)), Query{})
	if err != nil || h.Newer != 1 || h.Damaged != 0 {
		t.Errorf("got %+v, %v", h, err)
	}
}

func TestNamesStayText(t *testing.T) {
	d, name := In(t.TempDir()), "/a b\n00000000 1 points 5 \x1b\""+strings.Repeat("\x01", 4000)
	b, described := NewBatch(monday), &Description{Workload: event.Workload{Cgroup: name}}
	b.Describe(1, described)
	b.Add(1, Point{Start: monday.Unix(), Peak: 1})
	store(t, d, b)
	if h := read(t, d, Query{}); len(h.Series) != 1 || h.Series[0].Workload.Cgroup != name || h.Damaged != 0 {
		t.Errorf("got %+v", h)
	}
}

func TestADiskInTroubleHoldsUpNothing(t *testing.T) {
	for name, hangs := range map[string]bool{"full": false, "frozen": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d, mended := In(t.TempDir()), make(chan struct{})
				w := NewWriter(d)
				w.store = func(b *Batch) (bool, error) {
					if hangs {
						<-mended
					}
					select {
					case <-mended:
						return d.Append(b)
					default:
						return false, syscall.ENOSPC
					}
				}
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				go w.Run(ctx)
				const steps = 40
				for range steps {
					time.Sleep(Step)
					w.Append(step(time.Now(), 500, 30, true))
				}
				synctest.Wait()
				var exported bytes.Buffer
				must(t, w.Export(&exported, time.Time{}))
				waiting := steps - int(w.Drops())
				if w.Err() == nil || errors.Is(w.Err(), errStalled) != hangs || exported.Len() > maxBacklog || waiting < 10 || !w.WantsDescriptions() {
					t.Fatalf("%d batches of %d bytes wait, with %v", waiting, exported.Len(), w.Err())
				}
				close(mended)
				time.Sleep(retryTime)
				synctest.Wait()
				if got := read(t, d, Query{}).points(); got < waiting*500 || w.Err() != nil {
					t.Errorf("%d points are stored of %d batches, with %v", got, waiting, w.Err())
				}
			})
		})
	}
}
