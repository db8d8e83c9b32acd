package workload

import (
	"strings"

	"github.com/oomwhy/oomwhy/collector/event"
)

func (w *walk) lxc() bool {
	if name, ok := strings.CutPrefix(w.name, "lxc.payload."); ok {
		return w.named("lxc", name)
	}
	if name, ok := between(w.name, "lxc.monitor.", ""); ok {
		return w.lxcMonitor(name)
	}
	switch {
	case w.top("lxc"), w.top("lxc.payload"), w.top("lxc.monitor"):
		return w.group(event.Workload{Runtime: "lxc"})
	case w.underTop("lxc.monitor"):
		return w.lxcMonitor(w.name)
	}
	return (w.underTop("lxc") || w.underTop("lxc.payload")) && w.named("lxc", w.name)
}

func (w *walk) lxcMonitor(name string) bool {
	return w.enclose(event.Workload{Runtime: "lxc", ContainerID: name, Unit: unitMonitor, Series: "lxc.monitor." + name})
}

// machine reads the guests of systemd-nspawn, libvirt and Proxmox.
func (w *walk) machine() bool {
	if name, ok := between(w.name, "systemd-nspawn@", ".service"); ok {
		return w.named("nspawn", unescape(name))
	}
	if name, ok := between(w.name, "machine-", ".scope"); ok && w.parent == "machine.slice" {
		name = unescape(name)
		if domain, ok := libvirtDomain(name); ok {
			return w.named("libvirt", domain)
		}
		return w.named("nspawn", name)
	}
	if name, driver := cutLast(w.name, ".libvirt-"); driver == "qemu" || driver == "lxc" {
		domain, _ := libvirtDomain(name)
		return w.named("libvirt", domain)
	}
	if id, ok := between(w.name, "", ".scope"); ok && w.parent == "qemu.slice" && isDigits(id) {
		return w.enclose(event.Workload{Runtime: "proxmox-qemu", ContainerID: id, Unit: w.name})
	}
	return w.top("machine") && w.group(event.Workload{})
}

// libvirtDomain reads DRIVER-NUMBER-DOMAIN. Any other name comes back as it is.
func libvirtDomain(name string) (string, bool) {
	driver, rest, _ := strings.Cut(name, "-")
	number, domain, _ := strings.Cut(rest, "-")
	if (driver == "qemu" || driver == "lxc") && isDigits(number) && domain != "" {
		return domain, true
	}
	return name, false
}

// talos reads the services of Talos Linux, which has no systemd, and the /init
// that it shares with other such hosts.
func (w *walk) talos() bool {
	switch {
	case w.depth == 1 && w.name == "init":
		return w.service(event.Workload{Runtime: runtimeHost, Unit: w.name})
	case w.depth == 1 && (w.name == "system" || w.name == "podruntime"):
		return w.group(event.Workload{})
	case w.depth == 2 && (w.parent == "system" || w.parent == "podruntime"):
		return w.service(event.Workload{Runtime: "talos", Unit: w.name})
	}
	return false
}
