// Command kubectl stands in for kubectl. Its kubeconfig is the socket of a test, which says what to print.
package main

import (
	"encoding/json"
	"log"
	"net"
	"os"
	"slices"
	"strings"
)

func main() {
	const flag = "--kubeconfig="
	args := os.Args[1:]
	i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, flag) })
	conn, err := net.Dial("unix", args[i][len(flag):])
	if err == nil {
		err = json.NewEncoder(conn).Encode(map[string]any{"PID": os.Getpid(), "Args": slices.Delete(args, i, i+1)})
	}
	for frames := json.NewDecoder(conn); err == nil; {
		var frame struct {
			Stdout, Stderr []byte
			Status         *int
		}
		err = frames.Decode(&frame)
		os.Stdout.Write(frame.Stdout)
		os.Stderr.Write(frame.Stderr)
		if frame.Status != nil {
			os.Exit(*frame.Status)
		}
	}
	log.Fatal(err)
}
