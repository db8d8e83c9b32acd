package testenv

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Small is a guest with no root disk: busybox, the given programs in /bin, two
// NUMA nodes, and an ext4 disk at /data for page cache and swap.
type Small struct {
	// Machine is a kernel series and a cgroup layout, such as "6.1-v1", "6.1-hybrid" or "6.12-arm64-16k-v2".
	Machine string
	// Init is a static program that calls RunInit when it is pid 1.
	Init string
	// Files are the host's files and directories, by their path below /payload.
	// Those in bin/ are on the guest's PATH.
	Files map[string]string
	// Runtimes puts Debian's runtimes, servers and compiler on /data, in place of the large file.
	Runtimes bool
	// Drivers adds a virtio balloon, and puts its modules, zram's and vhost's into /spare-modules for a test to load.
	Drivers bool
	// CPUs is 2 if it is not set.
	CPUs int
	Job
}

// plan is what the host tells the guest's init.
type plan struct {
	Layout  string
	Command []string
}

const planFile = "/plan.json"

// Run boots the guest, runs the command and returns its status.
func (s Small) Run(ctx context.Context, out io.Writer) (int, error) {
	dash := strings.LastIndex(s.Machine, "-")
	series, layout := s.Machine[:max(dash, 0)], s.Machine[dash+1:]
	if layout != "v1" && layout != "hybrid" && layout != "v2" {
		return 0, fmt.Errorf("machine %q is not SERIES-v1, SERIES-hybrid or SERIES-v2", s.Machine)
	}
	kernel, err := FetchKernel(series)
	if err != nil {
		return 0, err
	}
	makeDisk := dataDisk
	if s.Runtimes {
		makeDisk = runtimesDisk
	}
	disk, err := makeDisk()
	if err != nil {
		return 0, err
	}
	archive, err := s.initramfs(kernel, layout)
	if err != nil {
		return 0, err
	}
	file, err := os.CreateTemp("", "oomwhy-initramfs")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err := file.Write(archive); err != nil {
		return 0, err
	}
	return Boot{
		Kernel: kernel, Initramfs: file.Name(), Cmdline: "oomwhy.guest " + s.Cmdline,
		MemoryMiB: s.MemoryMiB, SecondNodeMiB: 128, Disks: []string{disk}, Limit: s.Limit, SingleThread: s.SingleThread, Balloon: s.Drivers, CPUs: s.CPUs,
	}.Run(ctx, out)
}

func (s Small) initramfs(kernel Kernel, layout string) ([]byte, error) {
	busybox, err := FetchBusybox(kernel.Arch)
	if err != nil {
		return nil, err
	}
	modules, err := kernel.modules(diskModules)
	if err != nil {
		return nil, err
	}
	files := map[string]string{"init": s.Init, "bin/busybox": busybox}
	for name, path := range s.Programs {
		files["bin/"+name] = path
	}
	for name, path := range s.Files {
		files[filepath.Join("payload", name)] = path
	}
	var archive bytes.Buffer
	for name, path := range files {
		writeParents(&archive, name)
		if err := writeTree(&archive, name, path); err != nil {
			return nil, err
		}
	}
	writeModules(&archive, "modules", modules)
	if s.Drivers {
		spare, err := kernel.modules([]string{"virtio_pci", "virtio_balloon", "lzo_rle", "zram", "vhost_net"})
		if err != nil {
			return nil, err
		}
		writeModules(&archive, "spare-modules", spare)
	}
	planJSON, err := json.Marshal(plan{layout, s.Command})
	writeCPIO(&archive, planFile[1:], 0o100644, planJSON)
	writeCPIO(&archive, "TRAILER!!!", 0, nil)
	return archive.Bytes(), err
}

func writeModules(archive *bytes.Buffer, dir string, modules [][]byte) {
	for i, module := range modules {
		name := fmt.Sprintf("%s/%02d.ko", dir, i)
		writeParents(archive, name)
		writeCPIO(archive, name, 0o100644, module)
	}
}

// writeParents appends the directories above name. The kernel makes none by itself, and accepts one twice.
func writeParents(archive *bytes.Buffer, name string) {
	if dir := filepath.Dir(name); dir != "." {
		writeParents(archive, dir)
		writeCPIO(archive, dir, 0o40755, nil)
	}
}

// writeTree appends the host's file or directory at path, following links.
func writeTree(archive *bytes.Buffer, name, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		content, err := os.ReadFile(path)
		writeCPIO(archive, name, 0o100755, content)
		return err
	}
	writeCPIO(archive, name, 0o40755, nil)
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		err = errors.Join(err, writeTree(archive, filepath.Join(name, entry.Name()), filepath.Join(path, entry.Name())))
	}
	return err
}

// writeCPIO appends one entry in the "newc" format that the kernel unpacks.
func writeCPIO(archive *bytes.Buffer, name string, mode int, content []byte) {
	archive.WriteString("070701")
	for _, field := range []int{archive.Len(), mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0} {
		fmt.Fprintf(archive, "%08x", field)
	}
	for _, part := range [][]byte{[]byte(name + "\x00"), content} {
		archive.Write(part)
		archive.Write(make([]byte, -archive.Len()&3))
	}
}

// dataDisk holds /data/big, 300 MiB that no guest has in its cache.
func dataDisk() (string, error) {
	dir, err := CacheDir("disks")
	if err != nil {
		return "", err
	}
	disk := filepath.Join(dir, "data.ext4")
	if _, err := os.Stat(disk); err == nil {
		return disk, nil
	}
	_, err = Output(dir, "sh", "-ec", `PATH=$PATH:/usr/sbin; rm -rf files data.new; mkdir files
		yes | head -c 300M >files/big
		mkfs.ext4 -q -O ^orphan_file -E lazy_itable_init=0 -d files data.new 1G; rm -r files; mv data.new data.ext4`)
	return disk, err
}
