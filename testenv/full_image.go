package testenv

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

const nodePackages = "systemd,systemd-sysv,systemd-oomd,dbus,dbus-user-session,libpam-systemd,kmod,procps,rpm,sudo,curl,make," +
	"containerd,docker.io,docker-cli,podman,crun,prometheus,prometheus-node-exporter,libbpf-tools,bpftrace,busybox-static," +
	"python3,nodejs,default-jre-headless,php-cli,memcached"

// nodeSetup runs inside the new root. Every service stays off until a test starts it.
const nodeSetup = `
depmod "$(ls /usr/lib/modules)"
echo node >/etc/hostname; echo 127.0.0.1 localhost node >/etc/hosts; : >/etc/resolv.conf
mkdir -p /payload /data /etc/docker /etc/containers
echo '{"bridge": "none", "iptables": false, "ip6tables": false}' >/etc/docker/daemon.json
printf '[containers]\noom_score_adj = 0\nnetns = "none"\n' >/etc/containers/containers.conf
cd /etc/systemd/system
rm -rf multi-user.target.wants timers.target.wants sockets.target.wants default.target.wants
systemctl mask getty.target systemd-random-seed.service systemd-firstboot.service ldconfig.service
cat >runner.service <<UNIT
[Service]
ExecStart=sh -c 'exec >/dev/ttyS1 2>&1; mount -o ro -L payload /payload && sh /payload/run; echo "` + ExitLine + `\$\$?"'
Environment=HOME=/root
OOMScoreAdjust=-1000
OOMPolicy=continue
TasksMax=infinity
LimitNOFILE=524288
[Install]
WantedBy=multi-user.target
UNIT
systemctl enable runner.service
`

// nodeRecipe takes the mirror, the kernel's directory and the setup script.
// Without root, fakeroot keeps the files' owners between tar and mkfs.
const nodeRecipe = `PATH=$PATH:/usr/sbin
mmdebstrap --quiet --variant=minbase --architectures=amd64 --include=` + nodePackages + ` \
	--customize-hook='mkdir -p "$1/usr/lib/modules"' --customize-hook="sync-in $2/usr/lib/modules /usr/lib/modules" \
	--customize-hook='chroot "$1" sh -ec "$SETUP"' trixie root.tar "$1"
mkdir files
$([ "$(id -u)" = 0 ] || echo fakeroot) sh -ec 'tar -xpf root.tar --numeric-owner -C files
	mkfs.ext4 -q -O ^orphan_file -E offset=1048576,lazy_itable_init=0 -d files root.img 6G'
`

// The kernel probes NVMe disks in parallel, so their numbers can swap. With no
// initramfs, only a partition table gives the root a name that holds.
const (
	rootDiskID  = 0x00c0ffee
	rootCmdline = "root=PARTUUID=00c0ffee-01 rootwait rw"
)

// nodeImage returns the root disk of a Full guest, making it if the recipe or the kernel is new.
func nodeImage(kernel Kernel) (string, error) {
	dir, err := CacheDir("node")
	if err != nil {
		return "", err
	}
	turn, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer turn.Close()
	if err := syscall.Flock(int(turn.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	key := sha256.Sum256([]byte(nodeRecipe + nodeSetup + filepath.Base(kernel.Image)))
	image := filepath.Join(dir, fmt.Sprintf("root-%x.img", key[:6]))
	if _, err := os.Stat(image); err == nil {
		return image, nil
	}
	return image, makeNodeImage(image, kernel)
}

func makeNodeImage(image string, kernel Kernel) error {
	mirror, err := debian("mirror")
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "making a Debian node, once, in", image)
	scratch, err := os.MkdirTemp(filepath.Dir(image), "build")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if _, err := Output(scratch, "env", "SETUP="+nodeSetup, "sh", "-ec", nodeRecipe, "sh", mirror[0], kernel.Dir); err != nil {
		return err
	}
	made := filepath.Join(scratch, "root.img")
	if err := writePartitionTable(made); err != nil {
		return err
	}
	return os.Rename(made, image)
}

// writePartitionTable writes an MBR whose one partition is all but the first MiB.
func writePartitionTable(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	const sector, first = 512, 2048
	var mbr [sector]byte
	binary.LittleEndian.PutUint32(mbr[440:], rootDiskID)
	mbr[450] = 0x83
	binary.LittleEndian.PutUint32(mbr[454:], first)
	binary.LittleEndian.PutUint32(mbr[458:], uint32(info.Size()/sector-first))
	mbr[510], mbr[511] = 0x55, 0xaa
	disk, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = disk.Write(mbr[:])
	return errors.Join(err, disk.Close())
}
