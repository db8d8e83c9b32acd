package diagnose

import (
	"testing"

	"github.com/oomwhy/oomwhy/collector/event"
)

// besideOthers adds a heap outside the node to the domain.
func besideOthers(size float64) func(*event.Event) {
	return func(e *event.Event) {
		memory, account := e.Domain.Memory, e.Domain.Account
		account.OutsideBytes, account.SizeBytes = mib(size), account.SizeBytes+*mib(size)
		memory.UsageBytes, memory.AnonBytes = new(*memory.UsageBytes+*mib(size)), new(*memory.AnonBytes+*mib(size))
	}
}

func TestMemoryOutsideANodeThatIsAContainer(t *testing.T) {
	check(t, map[string]row{
		"a sibling filled the host": {
			incident: onNode(small), change: besideOthers(400), cause: "unknown",
			says: words("other containers and processes held 400", "Look on the host"), never: words("the node's"),
		},
		"a sibling held more than the node's largest": {
			incident: onNode(running("app", task{comm: "api", anon: 200})), change: besideOthers(240), cause: "unknown", says: words("other containers"),
		},
		"the node's own workload held most": {
			incident: onNode(running("app", task{comm: "api", anon: 340})), change: besideOthers(100), cause: "heap", culprit: "app", never: words("other containers"),
		},
		"the host's slab": {
			incident: incident{domain: "/", tenants: []tenant{small}, slab: 400}, change: besideOthers(150), cause: "kernel_memory", never: words("other containers"),
		},
	})
}
