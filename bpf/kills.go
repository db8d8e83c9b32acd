package bpf

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
)

// KillOptions configure the programs that record kills.
type KillOptions struct {
	Attach Attach
	// RingBytes is a power of two, and at least a page.
	RingBytes uint32
	// Killers are the process names whose signals are recorded, at most MaxKillers.
	// With any, the kills that Talos's init makes through cgroup.kill are recorded too.
	Killers []string
	// Cmdlines has each process's arguments copied when it execs, so that records can hold them, unmasked.
	Cmdlines bool
	// PinDir, a directory on a bpffs, keeps the programs recording after Close.
	PinDir string
	// Container is set where the node is one.
	Container Container
}

// MaxKillers is how many names KillOptions.Killers can hold.
const MaxKillers = 64

// Kills is the attached programs and their ring.
type Kills struct {
	// Attach is the way that worked, and Refusals why better ones did not.
	Attach   Attach
	Refusals error
	// SignalErr is why signals are not recorded, and ExitErr why exits are not.
	SignalErr, ExitErr error
	// RefusalErr is why exits have no refusals, and new JVMs are not announced.
	RefusalErr error
	// ScanErr is why records have no processes, and CmdlineErr why most have no command lines.
	ScanErr, CmdlineErr error
	// StatsErr is why records have no statistics of cgroups.
	StatsErr error
	// PinErr is why nothing is pinned, though a PinDir was given.
	PinErr error
	Ring   *Ring
	// Replaced are the detached rings of earlier binaries or options, oldest
	// first. Retire each once its records are stored.
	Replaced []*Ring

	links map[string]link.Link
	pins  *pinDir
	// cmdlines is set if the programs are new, and so know only the processes that exec from now on.
	cmdlines *ebpf.Map
	jvms     *ebpf.Map
}

// Each list is in the order of attachment, so that what is begun is then also finished.
var (
	oomPrograms     = []string{killsProgOomDone, killsProgOomVictim, killsProgOomDecided}
	scanPrograms    = []string{killsProgScanBegun, killsProgTaskWeighed}
	cmdlinePrograms = []string{killsProgProcessExited, killsProgProcessExeced}
	allPrograms     = slices.Concat(oomPrograms, scanPrograms, cmdlinePrograms, []string{killsProgSignalSent, killsProgProcessEnding, killsProgMemoryMapped, killsProgMemoryProtected})
)

// errRefusalsNeedFentry is a choice: a kprobe on the return of each mmap would slow every process down.
var errRefusalsNeedFentry = errors.New("that takes fentry, which amd64 has and arm64 from Linux 6.4")

// refusalPrograms are those whose functions this kernel has, with the arguments that they expect. Some builds inline the second.
func (l *Loader) refusalPrograms() (programs []string) {
	takes := func(name string, arguments int) bool {
		var function *btf.Func
		return l.types.TypeByName(name, &function) == nil && len(function.Type.(*btf.FuncProto).Params) == arguments
	}
	if !takes("vm_mmap_pgoff", 6) {
		return nil
	}
	if !takes("do_mprotect_pkey", 4) {
		return []string{killsProgMemoryMapped}
	}
	return []string{killsProgMemoryMapped, killsProgMemoryProtected}
}

// Kills attaches the programs that record kills, or takes over pinned ones.
func (l *Loader) Kills(options KillOptions) (*Kills, error) {
	k := &Kills{links: map[string]link.Link{}}
	var slots [cgroupStatCount]int32
	slots, k.StatsErr = l.statSlots()
	if options.PinDir != "" {
		k.pins, k.PinErr = openPinDir(options, fingerprint(options, slots[:]))
	}
	if k.pins == nil || !k.pins.adopt(k, l.refusalPrograms()) {
		if err := l.attachKills(k, options, slots); err != nil {
			k.Close()
			return nil, err
		}
		if k.pins != nil {
			k.PinErr = k.pins.pin(k)
		}
	}
	switch {
	case k.Attach != Fentry:
		k.RefusalErr = errRefusalsNeedFentry
	case l.refusalPrograms() == nil:
		k.RefusalErr = errors.New("this kernel's vm_mmap_pgoff is not as expected; try a newer oomwhy")
	}
	if k.pins != nil {
		// Only now that the new programs run, so that no kill falls between the two.
		var err error
		k.Replaced, err = k.pins.detachOthers(k.Ring.dir)
		k.PinErr = errors.Join(k.PinErr, err)
	}
	return k, nil
}

func (l *Loader) attachKills(k *Kills, options KillOptions, slots [cgroupStatCount]int32) error {
	spec, err := loadKills()
	if err != nil {
		return err
	}
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return err
	}
	spec.Maps[killsMapRing].MaxEntries = options.RingBytes
	spec.Maps[killsMapKillers].Contents = killerEntries(options.Killers, kernelRelease())
	if options.Cmdlines {
		spec.Maps[killsMapCmdlines].MaxEntries = cmdlineRoom(cpus)
	}
	// The loads below share the big maps, which several groups of programs refer to.
	shared := map[string]*ebpf.Map{}
	for _, name := range []string{
		killsMapRing, killsMapLosses, killsMapJvms, killsMapOomDraft, killsMapSignalDraft, killsMapSignalled, killsMapScans, killsMapCmdlines,
		killsMapSigterms, killsMapRefusals, killsMapNodeOptions,
	} {
		shared[name], err = ebpf.NewMap(spec.Maps[name])
		if err != nil {
			return withFix(err)
		}
		if name != killsMapRing && name != killsMapLosses && name != killsMapJvms {
			defer shared[name].Close()
		}
	}
	k.jvms = shared[killsMapJvms]
	k.Ring, err = newRing(shared[killsMapRing], shared[killsMapLosses])
	if err != nil {
		return err
	}

	constants := map[string]any{
		killsVarStatSlots: slots, killsVarZoneSlots: l.slotsIn("zone_stat_item"), killsVarNodeSlots: l.slotsIn("node_stat_item"),
		killsVarMarkHasTask: l.markHasTask(), killsVarPageSize: uint32(os.Getpagesize()), killsVarWithCmdlines: uint32(0),
		killsVarPossibleCpus: uint32(cpus),
	}
	if options.Cmdlines {
		constants[killsVarWithCmdlines] = uint32(1)
	}
	ofContainer, err := l.containerConstants(options.Container)
	if err != nil {
		return err
	}
	maps.Copy(constants, ofContainer)
	attach := func(how Attach, programs ...string) error {
		constants[killsVarFirstArgument] = argumentWord(how, 0)
		collection, links, err := l.attachAll(spec.Copy(), how, programs, constants, shared)
		if err != nil {
			return err
		}
		collection.Close()
		for i, name := range programs {
			k.links[name] = links[i]
		}
		return nil
	}
	ways := []Attach{options.Attach}
	if options.Attach == Auto {
		ways = []Attach{Fentry, Kprobe, Tracepoint}
	}
	k.Attach, k.Refusals = firstThatWorks(ways, func(how Attach) error {
		if how == Tracepoint {
			return attach(how, killsProgOomMarked)
		}
		return attach(how, oomPrograms...)
	})
	if k.Attach == "" {
		return fmt.Errorf("hook the OOM killer: %w", k.Refusals)
	}
	if k.Attach != Tracepoint {
		k.ScanErr = attach(k.Attach, scanPrograms...)
	}
	if options.Cmdlines {
		k.CmdlineErr = attach(Tracepoint, cmdlinePrograms...)
	}
	if options.Cmdlines && k.CmdlineErr == nil {
		k.cmdlines, k.CmdlineErr = shared[killsMapCmdlines].Clone()
	}
	k.SignalErr = attach(Tracepoint, killsProgSignalSent)
	k.ExitErr = errors.New("that takes fentry or kprobes")
	if k.Attach != Tracepoint {
		k.ExitErr = attach(k.Attach, killsProgProcessEnding)
	}
	if programs := l.refusalPrograms(); k.Attach == Fentry && programs != nil {
		k.RefusalErr = attach(Fentry, programs...)
	}
	return nil
}

// markHasTask is 1 if mark_victim is given the task. That form was backported,
// so the release number does not tell.
func (l *Loader) markHasTask() uint32 {
	var handler *btf.Typedef
	if l.types.TypeByName("btf_trace_mark_victim", &handler) != nil {
		return 0
	}
	if pointer, ok := btf.As[*btf.Pointer](handler.Type); ok {
		// The first parameter is the tracepoint's own.
		if proto, ok := btf.As[*btf.FuncProto](pointer.Target); ok && len(proto.Params) > 1 {
			if _, ok := btf.As[*btf.Pointer](proto.Params[1].Type); ok {
				return 1
			}
		}
	}
	return 0
}

// Replace takes over programs that were attached without a pin directory, in place
// of its own. Its ring so far joins Replaced. fresh must not be used afterwards.
func (k *Kills) Replace(fresh *Kills) {
	old, oldLinks := k.Ring, slices.Collect(maps.Values(k.links))
	k.Attach, k.Refusals, k.SignalErr = fresh.Attach, fresh.Refusals, fresh.SignalErr
	k.ScanErr, k.StatsErr, k.CmdlineErr, k.cmdlines = fresh.ScanErr, fresh.StatsErr, fresh.CmdlineErr, fresh.cmdlines
	_ = k.jvms.Close()
	k.ExitErr, k.RefusalErr, k.jvms = fresh.ExitErr, fresh.RefusalErr, fresh.jvms
	k.Ring, k.links, k.Replaced = fresh.Ring, fresh.links, append(k.Replaced, old)
	if k.pins != nil {
		k.PinErr = k.pins.pin(k)
	}
	if old.dir != "" {
		k.PinErr = errors.Join(k.PinErr, detach(old.dir))
	}
	// Detaching waits for the kernel's other CPUs.
	go closeLinks(oldLinks)
}

// KeepPinned pins the programs again if someone has removed any of their pins.
// They stay attached meanwhile, since k holds them too.
func (k *Kills) KeepPinned() {
	if k.pins == nil || k.Ring.dir == "" || pinsPresent(k) {
		return
	}
	k.PinErr = k.pins.relock()
	if k.PinErr == nil {
		k.PinErr = removeGeneration(k.Ring.dir)
	}
	if k.PinErr == nil {
		k.PinErr = k.pins.pin(k)
	}
}

// Retire removes the oldest replaced ring for good.
func (k *Kills) Retire() error {
	oldest := k.Replaced[0]
	k.Replaced = k.Replaced[1:]
	oldest.close()
	if oldest.dir == "" {
		return nil
	}
	return removeGeneration(oldest.dir)
}

// Close detaches whatever is not pinned.
func (k *Kills) Close() {
	for _, attached := range k.links {
		_ = attached.Close()
	}
	for _, ring := range append(k.Replaced, k.Ring) {
		if ring != nil {
			ring.close()
		}
	}
	_ = k.cmdlines.Close()
	_ = k.jvms.Close()
	if k.pins != nil {
		k.pins.close()
	}
}
