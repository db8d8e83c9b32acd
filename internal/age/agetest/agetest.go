// Package agetest is a machine whose clocks a test sets.
package agetest

import (
	"sync"
	"time"

	"github.com/oomwhy/oomwhy/internal/age"
)

// Year is the size of a bad step.
const Year = 365 * 24 * time.Hour

// Machine has clocks that move only when they are told to. It is safe for concurrent use.
type Machine struct {
	mu  sync.Mutex
	now age.Reading
}

// Booted returns a machine that has just booted at a time.
func Booted(at time.Time) *Machine { return &Machine{now: age.Reading{BootID: "boot", Time: at}} }

// Now is an age.Clock.
func (m *Machine) Now() age.Reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.now
}

// Run lets real time pass.
func (m *Machine) Run(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now.Uptime, m.now.Time = m.now.Uptime+d, m.now.Time.Add(d)
}

// Step sets the wall clock alone.
func (m *Machine) Step(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now.Time = m.now.Time.Add(d)
}

// Reboot begins a new boot at once.
func (m *Machine) Reboot() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now.BootID, m.now.Uptime = m.now.BootID+"+", 0
}
