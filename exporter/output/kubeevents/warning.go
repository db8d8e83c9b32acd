package kubeevents

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/oomwhy/oomwhy/collector/diagnose"
	"github.com/oomwhy/oomwhy/collector/event"
	"github.com/oomwhy/oomwhy/collector/kube"
)

const (
	maxVerdictBytes = 700 // with the hint after it, within the 1 KiB that the API allows
	maxStemBytes    = 200 // of the 253 that an object's name may have
)

// warning words a kill. Whoever may read the pod's namespace reads it, so it
// says nothing of the trigger, the sender or other namespaces, and holds no command line.
func (p *Poster) warning(e *event.Event) kube.Warning {
	w := kube.Warning{
		Namespace: e.Workload.Namespace, Pod: e.Workload.Pod, Node: p.node, First: e.Time, Last: e.Time,
		// For a static pod this is the config hash, not the mirror pod's uid:
		// the kubelet files its Events under the hash, and kubectl looks there.
		PodUID: e.Workload.PodUID,
		Reason: e.Kind.PodReason(),
	}
	if pod := p.pods.Find(w.PodUID); pod != nil {
		w.Namespace, w.Pod = pod.Namespace, pod.Name
	}
	name := cmp.Or(e.Workload.Name, e.Workload.DisplayName())
	verdict := e.Kind.Title() + " in " + name + "."
	switch {
	case e.Kind == event.KindUserspaceKill:
		verdict = "A memory killer on the node killed a process of " + name + "."
	case e.OOMError != nil:
		verdict = string(e.OOMError.Limit) + ": " + e.OOMError.Message
	case e.Limitation != nil:
		verdict = string(e.Limitation.Reason) + ": " + e.Limitation.Message
	case e.Kind == event.KindOOMKill:
		verdict = "The kernel killed a process of " + name + " for want of memory."
	}
	if diagnosis := diagnose.ForTenant(e); diagnosis != "" {
		verdict += " " + diagnosis
	}
	w.Message = fmt.Sprintf("%s More on node %s: oomwhy explain %d", printable(verdict), p.node, e.Seq)
	return w
}

func likenessOf(e *event.Event) likeness {
	like := likeness{podUID: e.Workload.PodUID, workload: e.Workload.Labels().Workload, kind: e.Kind}
	if e.Limitation != nil {
		like.reason = e.Limitation.Reason
	}
	if e.OOMError != nil {
		like.reason = event.Reason(e.OOMError.Limit)
	}
	return like
}

// printable makes one bounded line of text in which a workload chose some names.
func printable(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
	if len(text) > maxVerdictBytes {
		return strings.ToValidUTF8(text[:maxVerdictBytes], "") + "…"
	}
	return text
}

func eventName(pod string, first time.Time, seq uint64) string {
	stem := strings.TrimRight(pod[:min(len(pod), maxStemBytes)], ".-")
	return fmt.Sprintf("%s.oomwhy-%x-%x", stem, uint64(first.UnixNano()), seq)
}
