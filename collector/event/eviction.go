package event

// EvictionSignalMemory is the kubelet's name for its threshold on memory. It
// applies the same threshold to the whole node and to the memory for pods.
const EvictionSignalMemory = "memory.available"

// Eviction says that the kubelet stopped a pod because memory was short. The event's workload is the pod.
type Eviction struct {
	Signal string `json:"signal"`
	// Message is one plain sentence. It names no workload but the evicted pod.
	Message string `json:"message"`
	// ThresholdBytes and AvailableBytes are the kubelet's figures. An availability below zero is given as 0.
	ThresholdBytes *uint64 `json:"threshold_bytes,omitempty"`
	AvailableBytes *uint64 `json:"available_bytes,omitempty"`
	// KubeletMessage is the message in the pod's status.
	KubeletMessage string `json:"kubelet_message,omitempty"`
}
