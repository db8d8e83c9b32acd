package exporter

import (
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
)

// compressFrom is the number of snapshot entries, some 50 KiB of text, below
// which a scrape is not worth the megabyte that a gzip writer holds.
const compressFrom = 64

// compressor keeps one gzip writer between scrapes. A sync.Pool would lose it
// to the collector, and keep one for each processor.
type compressor struct {
	spare atomic.Pointer[gzip.Writer]
}

// compress sends what write writes to out, as gzip.
func (c *compressor) compress(out io.Writer, write func(io.Writer) error) error {
	zipped := c.spare.Swap(nil)
	if zipped == nil {
		// This level never touches the larger half of the writer's memory.
		zipped, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only on a bad level
	}
	defer c.spare.Store(zipped)
	zipped.Reset(out)
	if err := write(zipped); err != nil {
		return err
	}
	return zipped.Close()
}

func acceptsGzip(header http.Header) bool {
	for _, value := range header.Values("Accept-Encoding") {
		for offer := range strings.SplitSeq(strings.ToLower(value), ",") {
			coding, weight, weighted := strings.Cut(offer, ";")
			if strings.TrimSpace(coding) != "gzip" {
				continue
			}
			q, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(weight), "q="), 64)
			return !weighted || err == nil && q > 0
		}
	}
	return false
}
