package bpf

//go:generate go tool bpf2go -target bpfel -tags linux -type charge charges c/charges.c
//go:generate go tool bpf2go -target bpfel -tags linux function c/function.c

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

const (
	// ChargeSlots is how many cgroups can be armed at once.
	ChargeSlots = 8
	// samplesPerSecond is a slot's allowance. Above it, fewer charges are sampled and each stands for more.
	samplesPerSecond = 64
	// unwoundPerSecond takes its place under an unwinder, whose walks cost the workload several times as much.
	unwoundPerSecond = 32
	// watchedChunks bounds the sampled pages whose release is noticed. The kernel's map sets some entries aside for each CPU.
	watchedChunks, spareChunksPerCPU = 8192, 128
)

// Charges is the program that samples the stacks on which armed cgroups are charged for memory.
// It is loaded once, and attached only while it is needed. One goroutine at a time may use it.
type Charges struct {
	// Way is the way of attaching that works.
	Way Attach

	collection *ebpf.Collection
	// hooks has a way to attach each program that is loaded.
	hooks    map[string]func(*ebpf.Program) (link.Link, error)
	purposes *purposes

	// These are nil while it is not attached.
	links   []link.Link
	samples *ringBuffer
	// seesReleases says that the hooks on unmapping and moving work. lostReleases is the program's count when it was last read.
	seesReleases bool
	lostReleases uint64

	armed      [ChargeSlots]uint64
	allowed    [ChargeSlots]uint64
	allowedAt  time.Time
	handedOver bool
}

// Charges loads the program, and attaches it for a moment to see that it can.
func (l *Loader) Charges(attach Attach) (*Charges, error) {
	ways := []Attach{Fentry, Kprobe}
	if attach == Fentry || attach == Kprobe {
		ways = []Attach{attach}
	}
	purposes, err := l.newPurposes()
	if err != nil {
		return nil, err
	}
	c := &Charges{purposes: purposes}
	worked, refusals := firstThatWorks(ways, func(how Attach) error {
		c.Way = how
		if err := c.load(l); err != nil {
			return err
		}
		attached, err := c.hook(chargesProgCharging)
		if err != nil {
			return withFix(err)
		}
		return attached.Close()
	})
	if worked == "" {
		c.Close()
		return nil, fmt.Errorf("hook page_counter_try_charge: %w", refusals)
	}
	return c, nil
}

// load replaces the programs. It keeps the maps, which an unwinder may share.
func (c *Charges) load(l *Loader) error {
	if c.loadWith(l, chargesProgCharging, chargesProgUnmapping, chargesProgMoving) == nil {
		return nil
	}
	// Profiles are then of what was touched, and say so.
	return c.loadWith(l, chargesProgCharging)
}

func (c *Charges) loadWith(l *Loader, programs ...string) error {
	spec, constants, err := l.chargesSpec(c.Way)
	if err == nil && len(programs) > 1 {
		err = l.findReleaseHooks(spec, constants, c.Way)
	}
	if err != nil {
		return err
	}
	delete(spec.Maps, chargesMapUnwinder)
	delete(spec.Maps, chargesMapSampleId)
	hooks, kept := map[string]func(*ebpf.Program) (link.Link, error){}, map[string]*ebpf.Map{}
	for _, name := range programs {
		hooks[name] = hookFor(spec.Programs[name], c.Way)
	}
	if c.collection != nil {
		for _, name := range sharedMaps {
			kept[name] = c.collection.Maps[name]
		}
	}
	collection, err := l.load(spec, programs, constants, kept)
	if err != nil {
		return withFix(err)
	}
	if c.collection != nil {
		c.collection.Close()
	}
	c.collection, c.hooks = collection, hooks
	return nil
}

func (c *Charges) hook(program string) (link.Link, error) {
	return c.hooks[program](c.collection.Programs[program])
}

func (l *Loader) chargesSpec(how Attach) (*ebpf.CollectionSpec, map[string]any, error) {
	spec, err := loadCharges()
	if err != nil {
		return nil, nil, err
	}
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, nil, err
	}
	spec.Maps[chargesMapWatched].MaxEntries = uint32(watchedChunks + spareChunksPerCPU*cpus)
	constants, err := l.chargeConstants(how)
	return spec, constants, err
}

func (l *Loader) chargeConstants(how Attach) (map[string]any, error) {
	var registers *btf.Struct
	if err := l.types.TypeByName("pt_regs", &registers); err != nil {
		return nil, fmt.Errorf("find pt_regs in BTF: %w", err)
	}
	// The user's registers are at the top of the kernel stack. Under KASAN that is larger, and the program finds none.
	kernelStack := uint32(max(16<<10, os.Getpagesize()))
	var isKprobe uint32
	if how == Kprobe {
		isKprobe = 1
	}
	var ip, sp, linkRegister uint32 = 16, 19, 0
	if runtime.GOARCH == "arm64" {
		ip, sp, linkRegister = 32, 31, 30
	}
	return map[string]any{
		chargesVarIsKprobe: isKprobe, chargesVarCounterArgument: argumentWord(how, 0), chargesVarPagesArgument: argumentWord(how, 1),
		chargesVarRegistersOffset: kernelStack - registers.Size, chargesVarIpWord: ip, chargesVarSpWord: sp, chargesVarLinkWord: linkRegister,
	}, nil
}

// Attach hooks the kernel. Every slot must be free. Before Linux 5.13 it parses the kernel's BTF, which leaves several MiB of garbage.
func (c *Charges) Attach() error {
	attached, err := c.hook(chargesProgCharging)
	if c.Way == Fentry && errors.Is(err, unix.ENOENT) {
		// Those kernels attach a loaded fentry program only once.
		attached, err = c.attachAnew()
	}
	if err != nil {
		return fmt.Errorf("hook page_counter_try_charge: %w", withFix(err))
	}
	samples, err := mapRing(c.collection.Maps[chargesMapSamples])
	if err != nil {
		return errors.Join(err, attached.Close())
	}
	samples.free(samples.produced())
	c.links, c.samples, c.allowedAt = []link.Link{attached}, samples, time.Now()
	c.seesReleases = c.hookReleases()
	return nil
}

func (c *Charges) attachAnew() (link.Link, error) {
	loader, err := NewLoader()
	if err == nil {
		err = c.load(loader)
	}
	if err != nil {
		return nil, err
	}
	return c.hook(chargesProgCharging)
}

// Detach unhooks the kernel, if it is hooked.
func (c *Charges) Detach() {
	if c.links != nil {
		closeLinks(c.links)
		c.samples.close()
		c.links, c.samples = nil, nil
	}
}

// Arm has a slot sample a cgroup and those below it. An id of 0 frees the slot.
func (c *Charges) Arm(slot int, cgroupID uint64) error {
	was := c.armed[slot]
	c.armed[slot] = cgroupID
	c.allowed[slot] = c.counters(chargesVarTaken)[slot]
	return errors.Join(c.storeSlotsOf(was), c.storeSlotsOf(cgroupID), c.publish())
}

func (c *Charges) storeSlotsOf(cgroupID uint64) error {
	if cgroupID == 0 {
		return nil
	}
	var slots uint64
	for slot, id := range c.armed {
		if id == cgroupID {
			slots |= 1 << slot
		}
	}
	if slots == 0 {
		return c.collection.Maps[chargesMapArmed].Delete(cgroupID)
	}
	return c.collection.Maps[chargesMapArmed].Put(cgroupID, slots)
}

// publish gives the program the allowances, and has it forget which counters are armed: a removed cgroup's address is soon reused.
func (c *Charges) publish() error {
	variables := c.collection.Variables
	return errors.Join(variables[chargesVarAllowed].Set(c.allowed), variables[chargesVarSalt].Set(rand.Uint64()))
}

func (c *Charges) counters(name string) (counts [ChargeSlots]uint64) {
	// It fails only for a wrong size.
	_ = c.collection.Variables[name].Get(&counts)
	return counts
}

// Drain yields the samples and the releases since the last call, in their order. Call it a few times
// a second while attached: without it, ever fewer are taken.
func (c *Charges) Drain(yield func(*Charge), released func(Release)) {
	for end := c.samples.produced(); c.samples.freed() < end; {
		record, next, ok := c.samples.read(c.samples.freed())
		c.samples.free(next)
		if !ok {
			break
		}
		if release, ok := decodeRelease(record); ok {
			released(release)
		} else if charge := c.decode(record); charge != nil {
			yield(charge)
		}
	}
	interval := time.Second / samplesPerSecond
	if c.handedOver {
		interval = time.Second / unwoundPerSecond
	}
	earned := uint64(time.Since(c.allowedAt) / interval)
	c.allowedAt = c.allowedAt.Add(time.Duration(earned) * interval)
	for slot, taken := range c.counters(chargesVarTaken) {
		c.allowed[slot] = min(c.allowed[slot]+earned, taken)
	}
	// It fails only for a wrong size.
	_ = c.publish()
}

// CacheBytes counts the page cache that was filled under a slot, beside what Drain has yielded. Only differences mean anything.
func (c *Charges) CacheBytes(slot int) uint64 {
	return c.counters(chargesVarCachePages)[slot] * uint64(os.Getpagesize())
}

// Close unloads the program.
func (c *Charges) Close() {
	c.Detach()
	c.purposes.close()
	if c.collection != nil {
		c.collection.Close()
	}
}
