package main

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/oomwhy/oomwhy/internal/symbols"
)

func TestMain(m *testing.M) {
	symbols.ServeIfChild()
	time.Local = time.UTC
	goleak.VerifyTestMain(m)
}
