package testenv

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// runtimesPackages are the real programs that the scenarios run out of memory.
const runtimesPackages = "python3 nodejs default-jre-headless redis-server memcached postgresql gunicorn php-fpm make gcc dash"

// runtimesRecipe takes the unpacked packages and the disk's path. No package's scripts
// have run, so it makes the links and users that they would. A disk appears whole or not at all.
const runtimesRecipe = `PATH=$PATH:/usr/sbin; cd "$1"
mkdir -p proc sys dev tmp run
chmod 1777 tmp
for dir in bin sbin lib lib64; do ln -sfn usr/$dir $dir; done
ln -sf /usr/lib/jvm/default-java/bin/java usr/bin/java
printf 'root:x:0:0::/:/bin/sh\napp:x:1000:1000::/:/bin/sh\n' >etc/passwd
printf 'root:x:0:\napp:x:1000:\n' >etc/group
mkfs.ext4 -q -O ^orphan_file -E lazy_itable_init=0 -d . "$2.$$" 2G; mv "$2.$$" "$2"`

// runtimesDisk holds Debian's builds of those programs, for a guest to chroot into.
func runtimesDisk() (string, error) {
	disks, err := CacheDir("disks")
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("runtimes-%.4x", sha256.Sum256([]byte(runtimesPackages+runtimesRecipe)))
	disk := filepath.Join(disks, name+".ext4")
	if _, err := os.Stat(disk); err == nil {
		return disk, nil
	}
	packages, err := CacheDir("packages")
	if err != nil {
		return "", err
	}
	fmt.Fprintln(os.Stderr, "making a disk of Debian's runtimes, once, in", disk)
	names, err := debian(append([]string{"needs", "trixie"}, strings.Fields(runtimesPackages)...)...)
	if err != nil {
		return "", err
	}
	files := filepath.Join(packages, name)
	if _, err := debian(append([]string{"unpack", "trixie", files}, names...)...); err != nil {
		return "", err
	}
	_, err = Output("", "sh", "-ec", runtimesRecipe, "sh", files, disk)
	return disk, err
}
