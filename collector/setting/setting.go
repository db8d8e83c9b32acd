// Package setting lets a library say which of its settings an error is about,
// without knowing what a program calls them. The program adds its own flag.
package setting

// Name is one thing that can be configured.
type Name int

// The settings that errors refer to.
const (
	Socket Name = iota + 1
	SocketGroup
	WebAddress
	WebConfigFile
	KubernetesServer
	KubernetesTokenFile
	KubernetesCAFile
	Node
	Rootfs
)

// Error is an error that another value of a setting may mend.
type Error interface {
	error
	// Settings may be empty.
	Settings() []Name
}

// About returns an Error that wraps err and has its text.
func About(err error, names ...Name) error { return &about{err, names} }

type about struct {
	error
	names []Name
}

func (e *about) Unwrap() error    { return e.error }
func (e *about) Settings() []Name { return e.names }
