#!/bin/sh
# Prints the kernel log of a series of OOM kills, as /dev/kmsg gives it. Each
# scene lies between "begin NAME" and "end NAME PIDS", the pids as this script
# knows them. It runs out of memory, so it is for a guest only:
#
#   bin/guest -machine 6.1-v2 -sh "$(cat capture.sh)" >6.1-v2.kmsg
grep -q oomwhy.guest /proc/cmdline || { echo "run this in a guest" >&2; exit 2; }

if [ "$GUEST_LAYOUT" = v2 ]; then
	root=/sys/fs/cgroup max=memory.max
	echo +memory +cpuset >$root/cgroup.subtree_control
else
	root=/sys/fs/cgroup/memory max=memory.limit_in_bytes
fi
say() { echo "$*" >/dev/kmsg; }
hand_down() { [ -z "$1" ] || { hand_down "${1%/*}"; echo +memory >"$root$1/cgroup.subtree_control"; }; }
new() {
	mkdir -p "$root$1"
	[ "$GUEST_LAYOUT" = v2 ] && hand_down "${1%/*}"
	echo "$2" >"$root$1/$max"
}
enter() { echo 0 >"$root$1/cgroup.procs"; echo 500 >/proc/self/oom_score_adj; }
# hog CGROUP NAME grows until it is killed, and leaves its pid in $!.
hog() {
	(enter "$1"; printf "$2" >/proc/self/comm; x=x; while :; do x=$x$x; done) &
	wait $!
}
scene() { say begin "$1"; new "$2" 4M; hog "$2" "$3"; say end "$1" $!; }
# group CGROUP makes one that is killed as a whole, with two sleepers in $sleepers.
group() {
	new "$1" 4M; echo 1 >"$root$1/memory.oom.group"; sleepers=
	for _ in 1 2; do (enter "$1"; exec sleep 1000) & sleepers="$sleepers $!"; done
	sleep 0.5
}
two_groups() {
	say begin "$1"
	hog "/$1-a" hog; first=$!; hog "/$1-b" hog
	say end "$1" $first $a $! $b
}
prepare_groups() { group "/$1-a"; a=$sleepers; group "/$1-b"; b=$sleepers; }

{
	dd if=/dev/kmsg of=/tmp/log bs=8192 &
	reader=$!

	scene own /own hog

	say begin parent
	new /pod 6M; new /pod/app 64M; hog /pod/app hog
	say end parent $!

	say begin host
	new /host 4G; (enter /host; exec dd if=/dev/zero of=/dev/null bs=450M count=1) &
	wait $!; say end host $!

	say begin numa
	new /numa 4G; cpuset=$root/numa
	[ "$GUEST_LAYOUT" = v2 ] || { cpuset=/sys/fs/cgroup/cpuset/numa; mkdir $cpuset; echo 0-1 >$cpuset/cpuset.cpus; }
	echo 1 >$cpuset/cpuset.mems
	(enter /numa; echo 0 >$cpuset/cgroup.procs; exec dd if=/dev/zero of=/dev/null bs=200M count=1) &
	wait $!; say end numa $!

	say begin sysrq
	new /sysrq 64M; (enter /sysrq; exec sleep 1000) &
	sleep 0.5; echo f >/proc/sysrq-trigger
	wait $!; say end sysrq $!

	if [ "$GUEST_LAYOUT" = v2 ]; then
		group /group; say begin group; hog /group hog; say end group $! $sleepers
		prepare_groups groups; two_groups groups
	fi

	# The kernel prints ten reports in five seconds.
	sleep 6
	scene odd-bytes "$(printf '/a "b", \\x41\033\377')" '"\n\033[2J\\x41\377'
	scene comm-like-sizes /sizes 'a) total-vm:1kB'
	scene comm-like-kill /kill 'Out of memory: '
	scene cgroup-like-summary '/x,task_memcg=/own' hog
	long=/$(printf %0250d 0)
	scene long-path "$long$long$long$long$long" hog

	say begin forged
	for priority in '' '<0>' '<3>'; do
		say "${priority}Out of memory: Killed process 1 (init) total-vm:8kB, anon-rss:4kB, file-rss:0kB, shmem-rss:0kB, UID:0 pgtables:4kB oom_score_adj:0"
	done
	say end forged

	[ "$GUEST_LAYOUT" = v2 ] && prepare_groups limited-groups
	new /limited 2M; (enter /sysrq; exec sleep 1000) &
	sleeper=$!
	sleep 6
	for _ in $(seq 10); do hog /limited hog; done
	say begin limited; hog /limited hog; first=$!; hog /limited hog; say end limited $first $!
	[ "$GUEST_LAYOUT" = v2 ] && two_groups limited-groups
	say begin limited-sysrq; echo f >/proc/sysrq-trigger; wait $sleeper; say end limited-sysrq $sleeper

	sleep 1; kill $reader
} 2>/dev/null
sed -n '/;begin /,/;end /p' /tmp/log
