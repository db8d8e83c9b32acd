package saved

// clues are parts of the lines with which a report, any section of one, a kill or a JSON event can begin. Nearly
// all of a syslog has none, and passing over those lines is several times faster than taking them apart.
var clues = newSieve("oom", "OOM", "Kill", "emory", "Mem-", "_anon", "gfp_", "tgid", "ask in /", "gecache", "GTERM", "KILL", eventMark)

// sieve looks for several words in one pass, by the shift-and method: each bit
// stands for a letter of a word, and is set while the text matches up to that letter.
type sieve struct {
	letters      [256]uint64
	starts, ends uint64
}

// newSieve takes words of at most 64 letters in all.
func newSieve(words ...string) *sieve {
	s, bit := &sieve{}, uint64(1)
	for _, word := range words {
		s.starts |= bit
		for _, letter := range []byte(word) {
			s.letters[letter] |= bit
			bit <<= 1
		}
		s.ends |= bit >> 1
	}
	return s
}

func (s *sieve) finds(text []byte) bool {
	var matched, ever uint64
	for _, letter := range text {
		matched = (matched<<1 | s.starts) & s.letters[letter]
		ever |= matched
	}
	return ever&s.ends != 0
}
