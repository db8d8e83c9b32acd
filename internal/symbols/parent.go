package symbols

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// A question and its answer are a line of JSON each. A child's first line is an
// answer to no question, whose Problem says why it could not confine itself.
type question struct {
	// File counts the files that the child inherited, from 0.
	File      int
	PerfMap   bool
	Addresses []uint64
}

type answer struct {
	// Names has an entry for each address, which is empty where nothing names it.
	Names   []string
	BuildID []byte
	Problem string
}

// maxAnswer has room for names that are all quotes and backslashes, which JSON doubles.
const maxAnswer = MaxAddresses*(2*MaxName+3) + 4096

// child is the parent's end of a running child.
type child struct {
	process   *os.Process
	questions *os.File
	answers   *os.File
	lines     *bufio.Scanner
	exited    chan struct{}
	fileTime  time.Duration
}

// start returns a child that has confined itself.
func (r resolver) start(ctx context.Context, files []*os.File) (*child, error) {
	c, err := r.spawn(files)
	if err != nil {
		return nil, fmt.Errorf("start the process that reads symbols: %w", err)
	}
	hello, err := c.ask(ctx, nil)
	if err == nil && hello.Problem != "" {
		err = errors.New(Printable(hello.Problem, MaxName))
	}
	if err != nil {
		c.stop()
		return nil, fmt.Errorf("confine the process that reads symbols: %w", err)
	}
	return c, nil
}

func (r resolver) spawn(files []*os.File) (*child, error) {
	stdin, questions, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	answers, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, questions.Close())
	}
	defer stdout.Close()
	// The environment can hold the daemon's tokens. Stderr is dropped, because a crash would print the workload's text.
	cmd := &exec.Cmd{Path: self, Args: []string{os.Args[0], r.flag}, Env: []string{}, Stdin: stdin, Stdout: stdout, ExtraFiles: files}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, questions.Close(), answers.Close())
	}
	c := &child{process: cmd.Process, questions: questions, answers: answers, lines: bufio.NewScanner(answers), exited: make(chan struct{}), fileTime: r.fileTime}
	c.lines.Buffer(nil, maxAnswer)
	go func() {
		_ = cmd.Wait() // Its end shows as a missing answer.
		close(c.exited)
	}()
	return c, nil
}

var (
	errBadAnswer = errors.New("the reader's answer is malformed or too long")
	errNoAnswer  = errors.New("the reader ended without an answer, as it does at its memory limit")
	errTooSlow   = errors.New("the reader took too long")
)

// ask sends the question, if there is one, and reads an answer. After an error the child is of no more use.
func (c *child) ask(ctx context.Context, q *question) (answer, error) {
	limited, cancel := context.WithTimeoutCause(ctx, c.fileTime, errTooSlow)
	defer cancel()
	// Closing the pipes ends the wait even if the child is stuck in a filesystem and cannot die.
	defer context.AfterFunc(limited, c.hangUp)()
	sent := q == nil || json.NewEncoder(c.questions).Encode(q) == nil
	received := sent && c.lines.Scan()
	switch {
	case limited.Err() != nil:
		return answer{}, context.Cause(limited)
	case errors.Is(c.lines.Err(), bufio.ErrTooLong):
		return answer{}, errBadAnswer
	case !received:
		return answer{}, errNoAnswer
	}
	// An array, so that a million empty names cannot take the parent's memory.
	var bounded struct {
		answer
		Names [MaxAddresses]string
	}
	if json.Unmarshal(c.lines.Bytes(), &bounded) != nil {
		return answer{}, errBadAnswer
	}
	if q != nil {
		bounded.answer.Names = bounded.Names[:len(q.Addresses)]
	}
	return bounded.answer, nil
}

func (c *child) hangUp() {
	_ = c.questions.Close()
	_ = c.answers.Close()
}

// stop ends the child. One that has become another user may not be signalled without
// CAP_KILL: it ends when its input does, or at its limit of CPU time.
func (c *child) stop() {
	c.hangUp()
	_ = c.process.Kill()
	select {
	case <-c.exited:
	case <-time.After(time.Second):
	}
}
