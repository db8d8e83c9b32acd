package workload

import (
	"cmp"
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

func (w *walk) systemd() bool {
	// systemd puts an underscore before a name that could clash with a kernel file.
	unit := strings.TrimPrefix(w.name, "_")
	stem, kind := cutLast(unit, ".")
	if stem == "" {
		return false
	}
	switch kind {
	case "slice":
		return w.group(event.Workload{Runtime: runtimeSystemd, Unit: unit})
	case "service", "scope", "socket", "mount", "swap":
	default:
		return false
	}
	if w.enclosed {
		return w.innerUnit(unit)
	}
	found := event.Workload{Runtime: runtimeSystemd, Unit: unit}
	if stable := stableStem(stem, kind); stable != "" {
		found.Series = stable + "*." + kind
	}
	if w.owner.Unit != "" { // a user's dbus.service is not the host's
		found.Series = cmp.Or(w.owner.Series, w.owner.Unit) + "/" + cmp.Or(found.Series, unit)
	}
	return w.service(found)
}

// innerUnit notes which unit of a container a process is in. The workload is
// still the container, and keeps the container's series.
func (w *walk) innerUnit(unit string) bool {
	if w.owner.ContainerID == "" || isMonitor(&w.owner) {
		return false
	}
	if w.owner.Name == "" {
		w.owner.Series = w.owner.Labels().Workload
	}
	w.owner.Unit = unit
	w.found = Identity{Workload: w.owner}
	return true
}

// stableStem returns the part of a throwaway unit's name that comes before its
// pid, counter or random id. It returns "" for a name that someone chose.
func stableStem(stem, kind string) string {
	if kind != "scope" && kind != "service" {
		return ""
	}
	if id, ok := strings.CutPrefix(stem, "run-"); ok && isRunID(id) {
		return "run-"
	}
	if template, instance, ok := strings.Cut(stem, "@"); ok {
		if isConnection(instance) || strings.HasPrefix(template, "app-") && isHex(instance) {
			return stem[:len(template)+1]
		}
	}
	if start := len(stem) - uuidLength; start > 0 && kind == "scope" && isUUID(stem[start:]) {
		return stem[:start] // terminals and snaps
	}
	head, tail := cutLast(stem, "-")
	switch {
	case isContainerID(head):
		return "healthcheck-" // Podman's
	case kind != "scope":
		return ""
	case head == "session" && isDigits(strings.TrimPrefix(tail, "c")),
		(strings.HasPrefix(head, "app-") || head == "podman" || head == "podman-pause") && isHex(tail):
		return stem[:len(head)+1]
	}
	return ""
}

// isRunID recognises the names that systemd-run has made up over the years.
func isRunID(id string) bool {
	if random, ok := strings.CutPrefix(id, "r"); ok {
		return isHex(random)
	}
	pid, _, _ := strings.Cut(id, "-i")
	return isDigits(id) || isNumbered(id, "u") || isNumbered(pid, "p")
}

// isConnection recognises the COUNTER-PEER-PEER instance that a socket starts
// for each connection.
func isConnection(instance string) bool {
	counter, peers, _ := strings.Cut(instance, "-")
	first, _, ok := strings.Cut(peers, "-")
	return ok && isDigits(counter) && (isDigits(first) || strings.Contains(first, ":"))
}
