package workload

import (
	"strconv"
	"strings"
)

// between returns what s holds between prefix and suffix, if that is not empty.
func between(s, prefix, suffix string) (string, bool) {
	s, hasPrefix := strings.CutPrefix(s, prefix)
	s, hasSuffix := strings.CutSuffix(s, suffix)
	return s, hasPrefix && hasSuffix && s != ""
}

// cutLast cuts s at the last separator. Without one, all of s is before.
func cutLast(s, separator string) (before, after string) {
	if i := strings.LastIndex(s, separator); i >= 0 {
		return s[:i], s[i+len(separator):]
	}
	return s, ""
}

// isNumeral reports whether s is a number written with the digits and the
// lower-case letters up to last.
func isNumeral(s string, last byte) bool {
	for i := range len(s) {
		if c := s[i]; (c < '0' || c > '9') && (c < 'a' || c > last) {
			return false
		}
	}
	return s != ""
}

func isDigits(s string) bool { return isNumeral(s, '9') }

func isHex(s string) bool { return isNumeral(s, 'f') }

func isContainerID(s string) bool { return len(s) == 64 && isHex(s) }

// isNumbered reports whether s is prefix followed by digits.
func isNumbered(s, prefix string) bool {
	number, ok := strings.CutPrefix(s, prefix)
	return ok && isDigits(number)
}

const uuidLength = 36

func isUUID(s string) bool {
	return len(s) == uuidLength && s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-' &&
		isHex(s[:8]) && isHex(s[9:13]) && isHex(s[14:18]) && isHex(s[19:23]) && isHex(s[24:])
}

// unescape undoes systemd's \xNN escapes.
func unescape(s string) string {
	if !strings.Contains(s, `\x`) {
		return s
	}
	plain := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c := s[i]
		if strings.HasPrefix(s[i:], `\x`) && i+4 <= len(s) {
			if code, err := strconv.ParseUint(s[i+2:i+4], 16, 8); err == nil {
				c, i = byte(code), i+3
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}
