// Package proc reads what the kernel says of processes, and is the one reader of /proc/PID. A process can end
// at any time, so every answer is optional, and each function says whether it can block on that process's locks.
package proc
