package saved

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// This file reads the part of a prefix whose form is not known, for a date and for signs that a process wrote the line.

// pattern compiles at its first use, since most commands read no log.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

const levels = `emerg|alert|crit|err|error|warn|warning|notice|info|debug`

var (
	isoDate     = pattern(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d| UTC)?`)
	uptimeStamp = pattern(`\[ *\d+\.\d+\]`)
	// otherFacility is one of syslog's other than the kernel's, with a level.
	otherFacility = pattern(`\b(?:user|daemon|auth|authpriv|syslog|mail|cron|lpr|news|uucp|ftp|local[0-7]) *[.:] *(?:` + levels + `)\b`)
	nameAndPID    = pattern(`([\w.@/()-]+)\[(\d+)\]:`)
	// tag is the program's name in what follows a date: after a host, a year or a zone, and before a colon or RFC 5424's fields.
	tag = pattern(`^ *(?:[^ :]+ ){0,2}?([\w.@/()-]+)(?:: | [\d-]+ \S+ - )`)
	// noProgram stands where a program's name would.
	noProgram = pattern(`(?i)^(?:kernel|kern|vmunix|dmesg|kmsg|message|msg|` + levels + `)$`)
)

// readUnknown takes what it can from the unknown part of a prefix.
func (m *message) readUnknown(text string) {
	text = text[max(0, len(text)-2*longestHeader):]
	// The kernel also logs names that workloads chose, such as those of files, and they may be made to look like a kill.
	if (m.tagged || m.hasUptime) && strings.ContainsAny(text, `="'/`) || otherFacility().MatchString(text) {
		m.byProcess = true
	}
	date, afterDate := "", text
	if !m.dated() {
		date, afterDate = cutDate(text)
	}
	found := nameAndPID().FindStringSubmatch(text)
	if found == nil && (m.dated() || date != "") {
		found = tag().FindStringSubmatch(afterDate)
	}
	if found != nil && !noProgram().MatchString(found[1]) {
		m.byProcess, m.writer.Comm = true, found[1]
		m.writer.PID, _ = strconv.Atoi(strings.Join(found[2:], ""))
		words := strings.Fields(afterDate)
		if at := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, found[1]) }); at == 1 && isName(words[0]) && (m.dated() || date != "") {
			m.host = words[0]
		}
		if m.date == "" && !m.hasUptime {
			m.date = date
		}
	}
	if m.date == "" {
		m.date = isoDate().FindString(text)
	}
	if !m.hasUptime {
		m.cutStamps(uptimeStamp().FindString(text))
	}
}

// trusted says whether a message was written by whom its sentence belongs to, as far as its form shows.
func (m message) trusted() bool {
	if m.sentence.Killer == "" {
		return !m.byProcess
	}
	return m.writer.Comm == "" || m.writer.Comm == m.sentence.Killer
}
