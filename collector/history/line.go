package history

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"strconv"
	"time"
)

const (
	format       = "1"
	kindPoints   = "points"
	kindWorkload = "workload"

	checksumSize = len("01234567 ")
	idSize       = 12
	// pointsPerLine bounds what one damaged byte costs.
	pointsPerLine = 64
	// maxLine bounds a reader's memory. It holds a cgroup path of 4,096 bytes that all need escaping.
	maxLine = 64 << 10
)

// Batch is the lines that are stored together.
type Batch struct {
	now   time.Time
	lines [][]byte
	size  int
	// row holds the points that are not in a line yet.
	row    []byte
	points int
	// text is reused for each description, since a node's first batch has a thousand.
	text bytes.Buffer
}

// NewBatch returns an empty batch, which goes to the file of now's day.
func NewBatch(now time.Time) *Batch { return &Batch{now: now} }

// Describe adds a series' names and settings.
func (b *Batch) Describe(id ID, d *Description) {
	b.text.Reset()
	fmt.Fprintf(&b.text, " %012x ", uint64(id))
	// Strings and numbers always encode.
	_ = json.NewEncoder(&b.text).Encode(d)
	b.seal(kindWorkload, bytes.TrimSuffix(b.text.Bytes(), []byte("\n")))
}

// Add adds a point.
func (b *Batch) Add(id ID, p Point) {
	b.row = fmt.Appendf(b.row, " %012x", uint64(id))
	mean := max(p.Mean, p.Low)
	for _, n := range [...]int64{
		max(b.now.Unix()-p.End(), 0), int64(p.Seconds), int64(p.Seconds - min(p.Seconds, p.Watched)),
		int64(p.Low), int64(mean - p.Low), int64(max(p.Peak, mean) - mean), int64(p.Cache), int64(p.Flags),
	} {
		b.row = append(b.row, ',')
		if n != 0 {
			b.row = strconv.AppendInt(b.row, n, 10)
		}
	}
	b.points++
	if b.points == pointsPerLine {
		b.finish()
	}
}

// finish puts the last points in a line.
func (b *Batch) finish() {
	if b.points > 0 {
		b.seal(kindPoints, b.row)
		b.row, b.points = b.row[:0], 0
	}
}

func (b *Batch) seal(kind string, rest []byte) {
	const longestHead = len("01234567 1 workload 1234567890\n")
	line := fmt.Appendf(make([]byte, 0, longestHead+len(rest)), "00000000 %s %s %d%s", format, kind, b.now.Unix(), rest)
	copy(line, fmt.Sprintf("%08x", crc32.ChecksumIEEE(line[checksumSize:])))
	b.lines, b.size = append(b.lines, append(line, '\n')), b.size+len(line)+1
}

// Size is that of the lines, in bytes.
func (b *Batch) Size() int {
	b.finish()
	return b.size
}

// WriteTo writes the lines.
func (b *Batch) WriteTo(w io.Writer) (written int64, err error) {
	b.finish()
	for _, line := range b.lines {
		n, err := w.Write(line)
		written += int64(n)
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// eachLine yields lines with their newlines. An unfinished last line is left
// out, since it may still be being written. Of a line over maxLine only the end is yielded.
func eachLine(r io.Reader, yield func(line []byte) error) error {
	lines := bufio.NewReaderSize(r, maxLine)
	for {
		line, err := lines.ReadSlice('\n')
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF):
			return nil
		case err == nil:
			err = yield(line)
		}
		if err != nil {
			return err
		}
	}
}

// record is a line whose checksum is right. Its slices are the line's.
type record struct {
	format, kind, rest []byte
	time               int64
}

var space = []byte(" ")

func parseLine(line []byte) (r record, ok bool) {
	var sum [4]byte
	if len(line) <= checksumSize {
		return r, false
	}
	body := line[checksumSize : len(line)-1]
	_, err := hex.Decode(sum[:], line[:checksumSize-1])
	if err != nil || uint32(bigEndian(sum[:])) != crc32.ChecksumIEEE(body) {
		return r, false
	}
	r.format, body, _ = bytes.Cut(body, space)
	if string(r.format) != format {
		return r, true
	}
	r.kind, body, _ = bytes.Cut(body, space)
	stamp, rest, _ := bytes.Cut(body, space)
	r.rest = rest
	r.time, err = strconv.ParseInt(string(stamp), 10, 64)
	return r, err == nil
}

func bigEndian(digits []byte) (n uint64) {
	for _, digit := range digits {
		n = n<<8 | uint64(digit)
	}
	return n
}

// cutID splits text after the ID that leads it and the one byte that follows.
func cutID(text []byte) (id ID, rest []byte, ok bool) {
	var digits [idSize / 2]byte
	if len(text) <= idSize {
		return 0, nil, false
	}
	_, err := hex.Decode(digits[:], text[:idSize])
	return ID(bigEndian(digits[:])), text[idSize+1:], err == nil
}

// eachPoint yields the points of a line, and says whether all were well-formed.
func (r record) eachPoint(yield func(ID, Point)) bool {
	for text := range bytes.SplitSeq(r.rest, space) {
		id, numbers, ok := cutID(text)
		var n [8]int64
		field := 0
		for _, c := range numbers {
			switch {
			case c == ',' && field < len(n)-1:
				field++
			case c >= '0' && c <= '9' && n[field] <= math.MaxUint32:
				n[field] = n[field]*10 + int64(c-'0')
			default:
				ok = false
			}
		}
		if !ok || field != len(n)-1 {
			return false
		}
		yield(id, Point{
			Start: r.time - n[0] - n[1], Seconds: uint16(n[1]), Watched: uint16(n[1] - n[2]),
			Low: Pages(n[3]), Mean: Pages(n[3] + n[4]), Peak: Pages(n[3] + n[4] + n[5]), Cache: Pages(n[6]), Flags: Flags(n[7]),
		})
	}
	return true
}
