// Command kubectl stands in for kubectl. Its kubeconfig is the socket of a test, which says what to print.
package main

import (
	"encoding/json"
	"log"
	"net"
	"os"
	"strings"
)

func main() {
	conn, err := net.Dial("unix", strings.TrimPrefix(os.Args[1], "--kubeconfig="))
	if err == nil {
		err = json.NewEncoder(conn).Encode(map[string]any{"PID": os.Getpid(), "Args": os.Args[2:]})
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
