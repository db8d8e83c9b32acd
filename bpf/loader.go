package bpf

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/rlimit"
)

// Attach is a way of hooking the kernel.
type Attach string

// The ways to attach. Auto tries the others in this order.
const (
	Auto       Attach = "auto"
	Fentry     Attach = "fentry"
	Kprobe     Attach = "kprobe"
	Tracepoint Attach = "tracepoint"
)

// Loader loads programs. It holds the kernel's BTF, several MiB, so drop it
// once everything is loaded.
type Loader struct {
	cache *btf.Cache
	types *btf.Spec
}

// NewLoader checks that this process may load programs. Its error names the
// cause and the fix.
func NewLoader() (*Loader, error) {
	if err := errors.Join(CheckLockdown(), CheckBTF()); err != nil {
		return nil, err
	}
	// Kernels before 5.11 charge maps to RLIMIT_MEMLOCK. If it stays too low, making a map says so.
	_ = rlimit.RemoveMemlock()
	if err := checkSyscall(); err != nil {
		return nil, err
	}
	cache := btf.NewCache()
	types, err := cache.Kernel()
	if err != nil {
		return nil, fmt.Errorf("read the kernel's BTF: %w", err)
	}
	return &Loader{cache, types}, nil
}

// load makes a collection of only the named programs, with the constants set.
func (l *Loader) load(spec *ebpf.CollectionSpec, programs []string, constants map[string]any, shared map[string]*ebpf.Map) (*ebpf.Collection, error) {
	for name := range spec.Programs {
		if !slices.Contains(programs, name) {
			delete(spec.Programs, name)
		}
	}
	for name, value := range constants {
		if err := spec.Variables[name].Set(value); err != nil {
			return nil, fmt.Errorf("set %s: %w", name, err)
		}
	}
	// Without KernelTypes the library parses the BTF of every module too, and one that it cannot read fails the load.
	return ebpf.NewCollectionWithOptions(spec, ebpf.CollectionOptions{
		Cache: l.cache, MapReplacements: shared, Programs: ebpf.ProgramOptions{KernelTypes: l.types},
	})
}

// attachAll loads the named programs and attaches them in order, or none. The
// caller closes the collection and the links.
func (l *Loader) attachAll(spec *ebpf.CollectionSpec, how Attach, programs []string, constants map[string]any, shared map[string]*ebpf.Map) (*ebpf.Collection, []link.Link, error) {
	hooks := make([]func(*ebpf.Program) (link.Link, error), len(programs))
	for i, name := range programs {
		hooks[i] = hookFor(spec.Programs[name], how)
	}
	collection, err := l.load(spec, programs, constants, shared)
	if err != nil {
		return nil, nil, withFix(err)
	}
	var links []link.Link
	for i, name := range programs {
		attached, err := hooks[i](collection.Programs[name])
		if err != nil {
			closeLinks(links)
			collection.Close()
			return nil, nil, withFix(fmt.Errorf("attach %s: %w", name, err))
		}
		links = append(links, attached)
	}
	return collection, links, nil
}

// hookFor returns how to attach a program, and turns an fentry or fexit program
// into a kprobe if asked to.
func hookFor(spec *ebpf.ProgramSpec, how Attach) func(*ebpf.Program) (link.Link, error) {
	target := spec.AttachTo
	if spec.Type == ebpf.RawTracepoint {
		return func(p *ebpf.Program) (link.Link, error) {
			return link.AttachRawTracepoint(link.RawTracepointOptions{Name: target, Program: p})
		}
	}
	if how == Fentry {
		return func(p *ebpf.Program) (link.Link, error) { return link.AttachTracing(link.TracingOptions{Program: p}) }
	}
	probe := link.Kprobe
	if spec.AttachType == ebpf.AttachTraceFExit {
		probe = link.Kretprobe
	}
	spec.Type, spec.AttachType, spec.AttachTo = ebpf.Kprobe, ebpf.AttachNone, ""
	return func(p *ebpf.Program) (link.Link, error) {
		attached, err := probe(target, p, nil)
		return attached, withKprobeFix(err)
	}
}

// firstThatWorks tries each way to attach. refusals holds the errors of those
// before the one that worked, or of all if none did.
func firstThatWorks(ways []Attach, try func(Attach) error) (worked Attach, refusals error) {
	for _, how := range ways {
		err := try(how)
		if err == nil {
			return how, refusals
		}
		refusals = errors.Join(refusals, fmt.Errorf("%s: %w", how, err))
	}
	return "", refusals
}

// argumentWord is the word of a program's context that holds the nth argument.
func argumentWord(how Attach, n int) uint32 {
	if how == Kprobe && runtime.GOARCH == "amd64" {
		// di, si, dx, cx, r8 and r9 in struct pt_regs. arm64 saves x0 to x5 in order.
		return [...]uint32{14, 13, 12, 11, 9, 8}[n]
	}
	return uint32(n)
}

func closeLinks(links []link.Link) {
	for _, attached := range links {
		_ = attached.Close()
	}
}
