package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/oomwhy/oomwhy/collector/kube"
	"github.com/oomwhy/oomwhy/exporter"
	"github.com/oomwhy/oomwhy/exporter/api"
)

func errOf[T any](_ T, err error) error { return err }

func TestAnErrorEndsWithTheFlagsThatMendIt(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Chdir(t.TempDir())
	if err := os.WriteFile("file", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	const server, address = "http://127.0.0.1", "127.0.0.1:0"
	for _, c := range []struct {
		err  error
		want string
	}{
		{errOf(api.NewClient("none").Status(t.Context())), "--socket"},
		{errOf(api.OpenSocket("file", "", zerolog.Nop())), "--socket"},
		{errOf(api.OpenSocket("@abstract", "", zerolog.Nop())), "--socket"},
		{errOf(api.OpenSocket(strings.Repeat("x", 200), "", zerolog.Nop())), "--socket"},
		{errOf(api.OpenSocket(filepath.Join("run", "sock"), "no such group", zerolog.Nop())), "--socket-group"},
		{errOf(exporter.Listen(exporter.Options{Address: "9733"}, nil)), "--web.listen-address"},
		{errOf(exporter.Listen(exporter.Options{Address: "127.0.0.1:99999"}, nil)), "--web.listen-address"},
		{errOf(exporter.Listen(exporter.Options{Address: address, WebConfigFile: "none"}, nil)), "--web.config.file"},
		{errOf(kube.NewClient(kube.Config{})), "--kubernetes.server, --kubernetes.token-file, --kubernetes.ca-file"},
		{errOf(kube.NewClient(kube.Config{Server: "127.0.0.1:6443"})), "--kubernetes.server"},
		{errOf(kube.NewClient(kube.Config{Server: server, CAFile: "none"})), "--kubernetes.ca-file"},
		{errOf(kube.NewClient(kube.Config{Server: server, CAFile: "file"})), "--kubernetes.ca-file"},
		{errOf(kube.NewClient(kube.Config{Server: server, TokenFile: "none"})), "--kubernetes.token-file"},
		{&kube.StatusError{Code: 401}, "--kubernetes.token-file"},
	} {
		if c.err == nil || !strings.HasSuffix(c.err.Error(), " ("+c.want+")") {
			t.Errorf("got %v, want it to end with %s", c.err, c.want)
		}
	}
}
