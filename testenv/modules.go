package testenv

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
)

// diskModules are what /data needs. The cloud kernels have them built in. ext4 asks for its checksum by name, so depends on no module for it.
var diskModules = []string{"nvme", "crc32c_generic", "ext4"}

var moduleDepends = regexp.MustCompile(`\x00depends=([^\x00]*)`)

// modules returns those of the named modules that the kernel does not have built in, each after
// the ones that it needs. The package has no modules.dep, since that is made on installing it.
func (k Kernel) modules(names []string) (ordered [][]byte, err error) {
	paths := map[string]string{}
	err = filepath.WalkDir(k.Dir, func(path string, _ fs.DirEntry, err error) error {
		if name, _, isModule := strings.Cut(filepath.Base(path), ".ko"); isModule {
			paths[strings.ReplaceAll(name, "-", "_")] = path
		}
		return err
	})
	var add func(names []string)
	add = func(names []string) {
		for _, name := range names {
			name = strings.ReplaceAll(name, "-", "_")
			path, found := paths[name]
			if !found || err != nil {
				continue
			}
			delete(paths, name)
			var module string
			// With --force, xz passes on a module that is not compressed.
			module, err = Output("", "xz", "--decompress", "--stdout", "--force", path)
			if depends := moduleDepends.FindStringSubmatch(module); depends != nil {
				add(strings.Split(depends[1], ","))
			}
			ordered = append(ordered, []byte(module))
		}
	}
	add(names)
	return ordered, err
}
