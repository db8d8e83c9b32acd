// Package flaghint adds to a library's error the flags that can mend it.
package flaghint

import (
	"errors"
	"strings"

	"github.com/oomwhy/oomwhy/collector/setting"
)

var flags = map[setting.Name]string{
	setting.Socket:              "--socket",
	setting.SocketGroup:         "--socket-group",
	setting.WebAddress:          "--web.listen-address",
	setting.WebConfigFile:       "--web.config.file",
	setting.KubernetesServer:    "--kubernetes.server",
	setting.KubernetesTokenFile: "--kubernetes.token-file",
	setting.KubernetesCAFile:    "--kubernetes.ca-file",
	setting.Node:                "--node-name",
	setting.Rootfs:              "--path.rootfs",
}

// Text is the text of err, with the flags after the part that is about them.
func Text(err error) string {
	cause, ok := errors.AsType[setting.Error](err)
	if !ok || len(cause.Settings()) == 0 {
		return err.Error()
	}
	var names []string
	for _, name := range cause.Settings() {
		names = append(names, flags[name])
	}
	withFlags := cause.Error() + " (" + strings.Join(names, ", ") + ")"
	if strings.Contains(err.Error(), withFlags) {
		return err.Error()
	}
	return strings.Replace(err.Error(), cause.Error(), withFlags, 1)
}

// Add returns an error that wraps err and reads as Text(err), or nil for nil.
func Add(err error) error {
	if err == nil {
		return nil
	}
	return hinted{err}
}

type hinted struct{ err error }

func (e hinted) Error() string { return Text(e.err) }
func (e hinted) Unwrap() error { return e.err }
