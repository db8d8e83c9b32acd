// Package profiler is the one user of OpenTelemetry's eBPF profiler, whose API is not stable.
//
// The library's own sampling stays off. oomwhy's sampler calls its programs, which walk the stack in the kernel.
package profiler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/cilium/ebpf"
	"go.opentelemetry.io/ebpf-profiler/interpreter/interpreterconfig"
	"go.opentelemetry.io/ebpf-profiler/libpf"
	"go.opentelemetry.io/ebpf-profiler/log"
	"go.opentelemetry.io/ebpf-profiler/reporter/samples"
	"go.opentelemetry.io/ebpf-profiler/tracer"

	"github.com/oomwhy/oomwhy/bpf"
	"github.com/oomwhy/oomwhy/internal/unwind"
)

const (
	// mapScale makes the library's maps an eighth of those for a whole node, which leaves room for 512 MiB of code.
	mapScale     = -3
	cachedFrames = 4096
	// The library sizes its ring for this many of its largest traces. Most take a twentieth of that.
	ringTraces = 64
)

// Runtimes are those whose functions can be named.
var Runtimes = []string{"python", "node", "php", "java"}

// ParseRuntimes reads a list with commas, which may be empty.
func ParseRuntimes(list string) ([]string, error) {
	names := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	for _, name := range names {
		if !slices.Contains(Runtimes, name) {
			return nil, fmt.Errorf("--runtimes cannot have %q: choose from %s", name, strings.Join(Runtimes, ", "))
		}
	}
	return names, nil
}

// intervals implements tracer.Intervals.
type intervals struct{}

func (intervals) MonitorInterval() time.Duration   { return time.Second }
func (intervals) TracePollInterval() time.Duration { return 250 * time.Millisecond }

// The library's hook on every exit needs tracefs, so it finds the dead by looking.
func (intervals) PIDCleanupInterval() time.Duration { return 2 * time.Second }

// A workload that is restarted finds its binaries' tables still loaded.
func (intervals) ExecutableUnloadDelay() time.Duration { return 2 * time.Minute }

// Profiler is the library with the sampler attached to it. It lasts as long as the process.
type Profiler struct {
	tracer *tracer.Tracer
	hook   hook
	traces chan *libpf.EbpfTrace
	last   lastFrames
	files  fileNames
}

// Start loads and attaches everything, which takes seconds in the kernel's verifier. The maps are the daemon's.
func Start(ctx context.Context, maps []int, runtimes []string) (*Profiler, error) {
	// Its messages quote what workloads chose, and would come for each process that it cannot read.
	log.SetLevel(slog.LevelError)
	loader, err := bpf.NewLoader()
	if err != nil {
		return nil, err
	}
	p := &Profiler{traces: make(chan *libpf.EbpfTrace)}
	if p.hook.sampler, err = loader.Unwinding(maps); err != nil {
		return nil, err
	}
	off := func(name string) bool { return !slices.Contains(runtimes, name) }
	interpreters := interpreterconfig.NoInterpreters()
	interpreters.Python.Disabled, interpreters.V8.Disabled = off("python"), off("node")
	interpreters.PHP.Disabled, interpreters.Hotspot.Disabled = off("php"), off("java")
	restore := onOneCPU()
	p.tracer, err = tracer.NewTracer(ctx, &tracer.Config{
		TraceReporter: &p.last, ExecutableReporter: &p.files, Intervals: intervals{}, InterpretersConfig: interpreters, KernelVersionCheck: true,
		SamplesPerSecond: max(ringTraces/runtime.NumCPU(), 1), MapScaleFactor: mapScale, FrameCacheSize: cachedFrames,
	})
	restore()
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	if err := p.tracer.Enable(ctx, &p.hook); err != nil {
		return nil, err
	}
	p.tracer.StartPIDEventProcessor(ctx)
	return p, p.tracer.StartMapMonitors(ctx, p.traces)
}

// Next waits for a stack. The library reads a script's names from the live process, so call it without delay.
func (p *Profiler) Next() (*unwind.Stack, error) {
	for {
		select {
		case <-p.tracer.Done():
			return nil, errors.New("its library gave up; its log says why")
		case trace := <-p.traces:
			if trace == nil {
				continue
			}
			sample, guessed := uint64(trace.Value), guessedFrames(trace, p.name)
			if stack := convert(sample, p.name(trace), guessed, &p.files); stack != nil {
				return stack, nil
			}
		}
	}
}

// name has the library name a trace's frames. The trace is the library's afterwards.
func (p *Profiler) name(trace *libpf.EbpfTrace) libpf.Frames {
	p.last.frames = nil
	p.tracer.HandleTrace(trace)
	return p.last.frames
}

// lastFrames is where HandleTrace leaves its result.
type lastFrames struct{ frames libpf.Frames }

func (l *lastFrames) ReportTraceEvent(trace *libpf.Trace, _ *samples.TraceEventMeta) error {
	l.frames = trace.Frames
	return nil
}

// hook implements tracer.Probe.
type hook struct {
	sampler *bpf.Unwinding
	// programs would be unloaded if they became garbage.
	programs map[string]*ebpf.Program
}

// Load does what the library's RegisterCollectTrampoline does, but with the sampler's own map for the sample's id.
func (h *hook) Load(_ context.Context, origins tracer.ProbeRegistrar, library *tracer.ProbeContext) error {
	const entry, originVariable, valueMap, ownValueMap = "kprobe__external", "origin_id_probe", "ext_probe_value", "sample_id"
	origin, err := origins.Register(&samples.TypeMetadata{SampleType: "charge", SampleUnit: "id"})
	if err != nil {
		return err
	}
	spec, err := library.CollectionSpecWith(nil, []string{entry}, []string{originVariable})
	if err != nil {
		return err
	}
	instructions := spec.Programs[entry].Instructions
	for i, instruction := range instructions {
		if instruction.Reference() == valueMap {
			instructions[i] = instruction.WithReference(ownValueMap)
		}
	}
	if err := errors.Join(spec.Variables[originVariable].Set(origin), library.RewriteMaps(spec, map[string]*ebpf.Map{ownValueMap: h.sampler.SampleID()})); err != nil {
		return err
	}
	h.programs = map[string]*ebpf.Program{}
	if err := library.LoadProbeUnwinders(spec, h.programs, []tracer.ProgLoaderHelper{{Name: entry, NoTailCallTarget: true, Enable: true}}, 0); err != nil {
		return err
	}
	return h.sampler.Attach(h.programs[entry])
}

func (h *hook) Unload() error { return h.sampler.Close() }
