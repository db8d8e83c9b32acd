// Command go leaks from two functions, three to one, until it is killed. Its argument is the rate in MiB a second.
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

// part is 37 times 8 KiB. The kernel charges pages in batches of a power of two,
// and a prime keeps those from always starting in the same function.
const part = 37 * 8192

var kept [][]byte

//go:noinline
func cacheImage() {
	block := make([]byte, 3*part)
	for i := 0; i < len(block); i += 4096 {
		block[i] = 1
	}
	kept = append(kept, block)
}

//go:noinline
func keepSession() {
	block := make([]byte, part)
	for i := 0; i < len(block); i += 4096 {
		block[i] = 1
	}
	kept = append(kept, block)
}

//go:noinline
func handleRequest() {
	cacheImage()
	keepSession()
}

func main() {
	rate, err := strconv.ParseFloat(os.Args[len(os.Args)-1], 64)
	if err != nil || rate <= 0 {
		fmt.Fprintln(os.Stderr, "usage: leak-go MIB_PER_SECOND")
		os.Exit(2)
	}
	for range time.Tick(time.Duration(4 * part / (rate * (1 << 20)) * float64(time.Second))) {
		handleRequest()
	}
}
