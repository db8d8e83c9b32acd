package history

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/internal/age"
)

// makeRoom removes the days that have expired, and makes those before yesterday
// hourly. If that leaves no room, yesterday is made hourly too, and then the oldest days go.
func (d Dir) makeRoom(today time.Time, wanted int64) error {
	limit := cmp.Or(d.MaxBytes, DefaultMaxBytes)
	// A day that cannot be made hourly, as on a full disk, stays as it is and is tried again with the next batch.
	failed := map[time.Time]bool{}
	ages, err := d.ages()
	if err != nil {
		return err
	}
	ageOf := func(f file) time.Duration { return ages[f.ageKey()] }
	for {
		files, err := d.list()
		if err != nil {
			return err
		}
		total := wanted
		for _, f := range files {
			total += f.size
		}
		others := slices.DeleteFunc(files, func(f file) bool { return f.fine && f.day.Equal(today) })
		// A file's date is only as good as the clock that gave it.
		slices.SortStableFunc(others, func(a, b file) int { return cmp.Compare(ageOf(b), ageOf(a)) })
		fine := slices.IndexFunc(others, func(f file) bool { return f.fine && !failed[f.day] })
		switch {
		case len(others) > 0 && ageOf(others[0]) > Kept:
			err = os.Remove(d.pathOf(others[0]))
		case fine >= 0 && (total > limit || ageOf(others[fine]) > day):
			failed[others[fine].day] = d.makeHourly(others[fine]) != nil
		case total <= limit:
			return nil
		case len(others) > 0:
			err = os.Remove(d.pathOf(others[0]))
		default:
			return fmt.Errorf("today alone fills the history's %s, so no more is stored until midnight UTC", event.FormatBytes(uint64(limit)))
		}
		if err != nil {
			return err
		}
	}
}

// ageKey is the same for a fine file and the hourly one that replaces it.
func (f file) ageKey() age.File {
	return age.File{Name: f.day.Format(time.DateOnly), Written: f.written.UnixNano()}
}

func (d Dir) ages() (map[age.File]time.Duration, error) {
	files, err := d.list()
	if err != nil {
		return nil, err
	}
	keys := make([]age.File, len(files))
	for i, f := range files {
		keys[i] = f.ageKey()
	}
	clock := d.clock
	if clock == nil {
		clock = age.System(d.BootID)
	}
	return age.OfFiles(d.Path, keys, clock(), Kept), nil
}

// makeHourly replaces a day's fine file. It holds one hour in memory at a time.
func (d Dir) makeHourly(fine file) error {
	temporary, hourly := filepath.Join(d.Path, "hourly.tmp"), file{day: fine.day}
	out, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	buffered := bufio.NewWriterSize(out, 16<<10)
	c := coarsener{out: buffered, points: map[ID]Point{}, described: map[ID]uint32{}}
	// The day has both files if the clock was set back, or after a crash just here. A point that comes twice changes no peak.
	err = d.copyLines(buffered, hourly)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	err = errors.Join(err, d.eachLineOf(fine, c.add), c.endHour(), buffered.Flush(), out.Sync(), out.Close())
	if err == nil {
		err = os.Chtimes(temporary, time.Time{}, fine.written)
	}
	if err == nil {
		err = os.Rename(temporary, d.pathOf(hourly))
	}
	if err != nil {
		return err
	}
	return os.Remove(d.pathOf(fine))
}

// coarsener merges the points that were stored in each hour, and drops repeated descriptions and damaged lines.
type coarsener struct {
	out io.Writer
	// hour counts from 1970, and latest is the time of its last line.
	hour, latest int64
	points       map[ID]Point
	// described holds the checksum of each series' last description.
	described map[ID]uint32
}

func (c *coarsener) add(line []byte) error {
	rec, ok := parseLine(line)
	switch {
	case !ok:
		return nil
	case string(rec.kind) == kindPoints:
		return c.addPoints(rec)
	case string(rec.kind) == kindWorkload:
		id, text, _ := cutID(rec.rest)
		sum := crc32.ChecksumIEEE(text)
		if c.described[id] == sum {
			return nil
		}
		c.described[id] = sum
	}
	_, err := c.out.Write(line)
	return err
}

func (c *coarsener) addPoints(rec record) (err error) {
	// The line that is written just after the hour holds the last step of the hour before.
	const grace = 5
	if hour := (rec.time - grace) / 3600; hour != c.hour {
		err = c.endHour()
		c.hour = hour
	}
	c.latest = max(c.latest, rec.time)
	rec.eachPoint(func(id ID, p Point) { c.points[id] = c.points[id].Merge(p) })
	return err
}

func (c *coarsener) endHour() error {
	batch := NewBatch(time.Unix(c.latest, 0))
	for _, id := range slices.Sorted(maps.Keys(c.points)) {
		batch.Add(id, c.points[id])
	}
	clear(c.points)
	c.latest = 0
	_, err := batch.WriteTo(c.out)
	return err
}
