package scene

import "fmt"

// Crowd is a script that makes that many small, idle processes beside its shell, prints a line and waits.
// They are forks that exec nothing, which is several times quicker under emulation.
func Crowd(count int) string {
	return fmt.Sprintf("pipe=$(mktemp -u); mkfifo $pipe; exec 3<>$pipe; rm $pipe; i=0; "+
		"while [ $i -lt %d ]; do read x <&3 & i=$((i+1)); done; echo ready; read x <&3", count)
}
