package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/rs/zerolog"
)

// maxNameBytes bounds each string kept from a state file.
const maxNameBytes = 512

// disk reads the runtimes' state. Those files hold secrets, so each reader
// decodes only the keys it needs, and no log line quotes a file.
type disk struct {
	root   rootfs
	log    zerolog.Logger
	warned sync.Once
}

// needsLookup reports whether a runtime's state could add to an identity.
func needsLookup(id *Identity) bool {
	if id.Group || isMonitor(&id.Workload) {
		return false
	}
	switch id.Runtime {
	case runtimeCRI, runtimeUnknown, runtimeContainerd, runtimeCRIO, runtimeDocker, runtimePodman,
		runtimeKata, runtimeECS, runtimeYARN:
		return isContainerID(id.ContainerID)
	case "":
		return strings.Count(id.Cgroup, "/") == 2 // perhaps containerd's /NAMESPACE/NAME
	}
	return false
}

// lookUp returns the record of the container at a cgroup, or nil.
func (d *disk) lookUp(cgroup string) *record {
	id := Identify(cgroup)
	state := d.fromRuntime(&id)
	if state == nil && id.QoS != "" {
		state = d.fromLogLinks(id.ContainerID)
	}
	if state != nil {
		for _, text := range []*string{&state.name, &state.image, &state.namespace, &state.pod, &state.podUID, &state.swarmService} {
			*text = strings.Clone((*text)[:min(len(*text), maxNameBytes)])
		}
	}
	return state
}

func (d *disk) fromRuntime(id *Identity) *record {
	switch id.Runtime {
	case "":
		return d.fromContainerdPath(id.Cgroup)
	case runtimeContainerd:
		return d.fromContainerd(id)
	case runtimeCRIO:
		return d.fromCRIO(id)
	case runtimeDocker, runtimeECS, runtimeYARN:
		return d.fromDocker(id)
	case runtimePodman:
		return d.fromPodman(id)
	}
	for _, read := range []func(*Identity) *record{d.fromContainerd, d.fromCRIO, d.fromDocker} {
		if state := read(id); state != nil {
			return state
		}
	}
	return nil
}

// read returns a file's content, or nil if it cannot be had.
func (d *disk) read(path string) []byte {
	data, err := d.root.readFile(path)
	if err != nil {
		d.report(err)
		return nil
	}
	return data
}

func (d *disk) list(path string) []string {
	names, err := d.root.readNames(path)
	if err != nil {
		d.report(err)
	}
	return names
}

func (d *disk) decode(path string, into any) bool {
	data := d.read(path)
	if data == nil {
		return false
	}
	if json.Unmarshal(data, into) != nil { // the error can quote the file
		d.log.Debug().Str("path", path).Msg("runtime state is not the JSON expected; it may be half written")
		return false
	}
	return true
}

// report logs a failure other than absence: the first as a warning, the rest for debugging.
func (d *disk) report(err error) {
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	level := zerolog.DebugLevel
	d.warned.Do(func() { level = zerolog.WarnLevel })
	d.log.WithLevel(level).Err(fmt.Errorf("%w (--path.rootfs)", err)).
		Msg("cannot read a runtime's state, so containers may go by their ids; check where the host's root is, and that oomwhy may read it")
}

// home returns the home directory of the user in whose slice a cgroup is, where
// rootless engines keep their state. It returns "" for any other cgroup.
func (d *disk) home(cgroup string) string {
	_, rest, _ := strings.Cut(cgroup, "/user.slice/user-")
	uid, _, _ := strings.Cut(rest, ".slice/")
	if !isDigits(uid) {
		return ""
	}
	for line := range strings.Lines(string(d.read("/etc/passwd"))) {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[2] == uid {
			return fields[5]
		}
	}
	return ""
}

// fromLogLinks reads the kubelet's POD_NAMESPACE_CONTAINER-ID.log links, which
// every runtime has and which outlive the container.
func (d *disk) fromLogLinks(id string) *record {
	suffix := "-" + id + ".log"
	for _, link := range d.list("/var/log/containers") {
		if names, ok := strings.CutSuffix(link, suffix); ok {
			if parts := strings.Split(names, "_"); len(parts) == 3 {
				return &record{pod: parts[0], namespace: parts[1], name: parts[2]}
			}
		}
	}
	return nil
}
