package cmdline

import (
	"slices"
	"strings"
)

const mask = "***"

// Mask returns as many arguments as it is given, with all that is not known to be harmless masked.
func Mask(args []string) []string {
	if len(args) == 0 {
		return nil
	}
	// A process that sets its title writes all of it into the first argument.
	title, rest := cutTitle(args[0])
	words := strings.Fields(rest)
	m := masker{program: unknownProgram, wantsProgram: title == "", hasOperand: title != "", closed: title != ""}
	shown := strings.Fields(title)
	for i, word := range words {
		if m.isShellText(word) {
			shown = append(shown, m.argument(strings.Join(words[i:], " ")))
			break
		}
		masked := m.argument(word)
		shown = append(shown, masked)
		if masked != word {
			// A title has lost its quotes, so the next words may be more of the same value.
			m.closed, m.unsure = true, true
		}
	}
	m.wantsProgram = m.wantsProgram && len(words) > 0
	masked := []string{strings.Join(shown, " ")}
	for _, arg := range args[1:] {
		masked = append(masked, m.argument(arg))
	}
	return masked
}

// masker reads a command line from left to right.
type masker struct {
	program program
	// wantsProgram is set at the start, and where a wrapper's command begins.
	wantsProgram bool
	// wantsShellText is set once a shell has had its -c. What follows that text is only its parameters.
	wantsShellText, hadShellText bool
	// option is the previous argument, if this one may be its value.
	option string
	// unsure is set once a word may have been an option's value or an operand, which leaves the places of the others unknown.
	unsure bool
	// hasOperand is set by the first argument that is neither an option nor its value, and closed by the first that is masked.
	hasOperand, closed bool
}

func (m *masker) argument(arg string) string {
	option, isShellText := m.option, m.isShellText(arg)
	m.option = ""
	switch {
	case m.hadShellText:
		return mask
	case isShellText:
		*m = masker{hadShellText: true}
		return maskShellText(arg)
	case m.wantsProgram:
		return m.start(arg)
	case secretOption.fits(option):
		// This is the one case in which a word with a dash is taken for a value. It may be an option all the same.
		m.unsure = true
		if isOption(arg) {
			m.option = mask
		}
		return mask
	case isOption(arg):
		return m.readOption(arg)
	case option != "":
		return m.value(option, arg)
	}
	return m.operand(arg)
}

func (m *masker) isShellText(arg string) bool {
	return m.wantsShellText && !m.unsure && m.option == "" && !isOption(arg)
}

func isOption(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

// start reads the name of a program, whose rules then apply.
func (m *masker) start(arg string) string {
	if !programPath.fits(arg) {
		*m = masker{program: unknownProgram, closed: true}
		return maskAssignment(arg)
	}
	*m = masker{program: programNamed(arg)}
	return arg
}

func (m *masker) readOption(arg string) string {
	p := m.program
	if p.isShell && shellOptions.fits(arg) {
		m.wantsShellText = m.wantsShellText || strings.Contains(arg, "c")
		if strings.HasSuffix(arg, "o") {
			m.option = "-o"
		}
		return arg
	}
	name, value, hasValue := strings.Cut(arg, "=")
	switch {
	case arg == "--":
		m.wantsProgram = (p.isWrapper || p.runsAfterDashes) && !m.unsure && !m.closed
		return arg
	case p.harmless.fits(arg):
		return arg
	case len(arg) > len("-D") && p.namePrefix.fits(arg):
		return p.namePrefix.prefix(arg) + mask
	case p.valueOf(name) != nil, longOption.fits(name), hasValue && dottedOption.fits(name), p.singleDash && longOption.fits("-"+name):
		if !hasValue {
			m.option = name
			return arg
		}
		return name + "=" + p.valueOf(name).keep(value)
	case !shortOption.fits(arg):
		m.option = mask
		return "-" + mask
	case len(arg) == len("-p"):
		m.option = arg
		return arg
	case p.valueOf(arg[:2]) != nil:
		return arg[:2] + p.valueOf(arg[:2]).keep(arg[2:])
	}
	// Nothing tells -psecret from a long name, or from several options of which the last takes a value.
	m.option = mask
	return arg[:2] + mask
}

// value reads the word after an option.
func (m *masker) value(option, arg string) string {
	allowed := m.program.valueOf(option)
	switch {
	case allowed == pythonModule && !m.unsure && !m.closed && allowed.fits(arg):
		return m.start(arg)
	case allowed == pythonModule:
		m.closed = true
		return mask
	case allowed != nil:
		return allowed.keep(arg)
	case !m.closed && m.program.script.fits(arg):
		return m.start(arg)
	}
	m.unsure = true
	return m.program.sources.keep(arg)
}

func (m *masker) operand(arg string) string {
	p := m.program
	isFirst := !m.hasOperand && !m.unsure && !m.closed
	switch {
	case arg == mask:
		// It was masked before, and may have been anything.
		m.unsure = true
		return arg
	case p.harmless.fits(arg), p.sources.fits(arg):
		return arg
	case p.takesVariables && variable.fits(arg):
		return maskAssignment(arg)
	case isFirst && (p.isWrapper || p.entryPoint.fits(arg)), !m.closed && p.script.fits(arg):
		return m.start(arg)
	}
	m.hasOperand = true
	if p.script != nil {
		// This was the script, and the options that follow are not the interpreter's.
		m.program = unknownProgram
	}
	if isFirst && p.firstOperand.fits(arg) || !m.closed && slices.Contains(subcommands, arg) {
		return arg
	}
	m.closed = true
	if p.script != nil && strings.HasPrefix(arg, "@") {
		// The diagnosis must know that Java has more options in a file, and read those that follow.
		m.program = p
		return "@" + mask
	}
	return mask
}

func maskAssignment(arg string) string { return variable.prefix(arg) + mask }
