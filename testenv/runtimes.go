package testenv

import (
	"fmt"
	"os"
	"path/filepath"
)

// runtimesRecipe takes the unpacked packages and the disk's path. No package's scripts
// have run, so it makes the links that they would. A disk appears whole or not at all.
const runtimesRecipe = `PATH=$PATH:/usr/sbin; cd "$1"
mkdir -p proc sys dev tmp
for dir in bin lib lib64; do ln -sfn usr/$dir $dir; done
ln -sf /usr/lib/jvm/default-java/bin/java usr/bin/java
mkfs.ext4 -q -O ^orphan_file -E lazy_itable_init=0 -d . "$2.$$" 1G; mv "$2.$$" "$2"`

// runtimesDisk holds Debian's python3, node and java, for a guest to chroot into.
func runtimesDisk() (string, error) {
	disks, err := CacheDir("disks")
	if err != nil {
		return "", err
	}
	disk := filepath.Join(disks, "runtimes.ext4")
	if _, err := os.Stat(disk); err == nil {
		return disk, nil
	}
	packages, err := CacheDir("packages")
	if err != nil {
		return "", err
	}
	fmt.Fprintln(os.Stderr, "making a disk of Debian's runtimes, once, in", disk)
	names, err := debian("needs", "trixie", "python3-minimal", "nodejs", "default-jre-headless")
	if err != nil {
		return "", err
	}
	files := filepath.Join(packages, "runtimes")
	if _, err := debian(append([]string{"unpack", "trixie", files}, names...)...); err != nil {
		return "", err
	}
	_, err = Output("", "sh", "-ec", runtimesRecipe, "sh", files, disk)
	return disk, err
}
