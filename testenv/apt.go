package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Mirror returns the Debian mirror that this machine already uses.
func Mirror() (string, error) {
	out, err := Output("", "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
	if err != nil {
		return "", fmt.Errorf("guests are made from Debian's packages, which needs apt: %w", err)
	}
	mirror, _, _ := strings.Cut(out, "\n")
	if mirror == "" {
		return "", errors.New("apt knows no Debian mirror; run `apt-get update` on a Debian machine")
	}
	return mirror, nil
}

// Suite is a private view of one Debian suite. It installs nothing.
type Suite struct{ options []string }

// OpenSuite fetches the package list of a suite such as "trixie-backports".
func OpenSuite(name string) (*Suite, error) {
	mirror, err := Mirror()
	if err != nil {
		return nil, err
	}
	dir, err := CacheDir("apt/" + name)
	if err != nil {
		return nil, err
	}
	list := filepath.Join(dir, "sources.list")
	line := fmt.Sprintf("deb [arch=amd64 target=Packages signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s %s main\n", mirror, name)
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, "lists/partial"), 0o755), os.WriteFile(list, []byte(line), 0o644)); err != nil {
		return nil, err
	}
	s := &Suite{[]string{
		"-o", "Dir::Etc::SourceList=" + list, "-o", "Dir::Etc::SourceParts=-", "-o", "Dir::State::status=/dev/null",
		"-o", "Dir::State::Lists=" + filepath.Join(dir, "lists"), "-o", "Dir::Cache=" + dir,
	}}
	_, err = s.run("", "apt-get", "update", "--error-on=any")
	return s, err
}

func (s *Suite) run(dir, program string, args ...string) (string, error) {
	return Output(dir, program, append(s.options[:len(s.options):len(s.options)], args...)...)
}

// Names lists the packages whose names start with a prefix.
func (s *Suite) Names(prefix string) ([]string, error) {
	out, err := s.run("", "apt-cache", "pkgnames", prefix)
	return strings.Fields(out), err
}

// Unpack downloads a package and unpacks its files into dir, which appears whole or not at all.
func (s *Suite) Unpack(name, dir string) error {
	fmt.Fprintf(os.Stderr, "fetching Debian's %s into %s\n", name, dir)
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "download")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if _, err := s.run(scratch, "apt-get", "download", name); err != nil {
		return err
	}
	if _, err := Output(scratch, "sh", "-c", "dpkg-deb -x ./*.deb files"); err != nil {
		return err
	}
	return os.Rename(filepath.Join(scratch, "files"), dir)
}
