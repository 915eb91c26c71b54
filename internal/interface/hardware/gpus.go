package hardware

import (
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/workflow"
)

// The variables that choose GPUs. On AMD's, rocr comes first, and the rest count
// within what it has left.
const (
	rocr    = "ROCR_VISIBLE_DEVICES"
	hip     = "HIP_VISIBLE_DEVICES"
	cuda    = "CUDA_VISIBLE_DEVICES"
	ordinal = "GPU_DEVICE_ORDINAL"
)

// A Slot is a place for one GPU's worth of work, counted from zero.
type Slot int

// GPUs hands out GPUs, each to one taker at a time.
type GPUs struct {
	amd       bool
	installed int
	own       []string // indices or UUIDs; nil unless the environment lists them
	taken     map[Slot]bool
}

// NewGPUs finds the GPUs under root, which is /, that a process with env may use.
func NewGPUs(root fs.FS, env workflow.Environment) *GPUs {
	nvidia, _ := fs.Glob(root, "dev/nvidia[0-9]*")
	g := &GPUs{installed: len(nvidia), own: listed(env, cuda), taken: map[Slot]bool{}}
	if g.installed > 0 {
		return g
	}
	agents, _ := fs.Glob(root, "sys/class/kfd/kfd/topology/nodes/*/gpu_id")
	for _, agent := range agents {
		if id, err := fs.ReadFile(root, agent); err == nil && strings.TrimSpace(string(id)) != "0" { // 0 is a CPU
			g.installed++
		}
	}
	if g.amd = g.installed > 0 || g.own == nil && listed(env, rocr) != nil; g.amd {
		g.own = narrowed(listed(env, rocr), listed(env, hip, cuda))
	}
	return g
}

// listed returns the devices in the first of the variables that is set, or nil.
func listed(env workflow.Environment, names ...string) []string {
	for _, name := range names {
		if slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }) {
			devices := strings.Split(strings.ReplaceAll(env.Get(name), " ", ""), ",")
			// These are the customary ways to say "none".
			return slices.DeleteFunc(devices, func(d string) bool { return d == "" || d == "-1" || d == "NoDevFiles" })
		}
	}
	return nil
}

// narrowed applies HIP's list to ROCr's. Slurm gives both the same, which means ROCr's.
func narrowed(outer, inner []string) []string {
	switch {
	case outer == nil:
		return inner
	case inner == nil || len(inner) >= len(outer):
		return outer
	}
	devices := []string{}
	for _, device := range inner {
		if i, err := strconv.Atoi(device); err == nil && 0 <= i && i < len(outer) {
			devices = append(devices, outer[i])
		}
	}
	return devices
}

// Len is the number of GPUs that may be used.
func (g *GPUs) Len() int {
	if g.own != nil && g.installed > 0 {
		return len(g.own)
	}
	return g.installed
}

// Take returns the n lowest free slots. The caller keeps within its capacity.
func (g *GPUs) Take(n int) (slots []Slot) {
	for slot := Slot(0); len(slots) < n; slot++ {
		if !g.taken[slot] {
			g.taken[slot], slots = true, append(slots, slot)
		}
	}
	return slots
}

// Release frees what Take returned.
func (g *GPUs) Release(slots []Slot) {
	for _, slot := range slots {
		delete(g.taken, slot)
	}
}

// Variables shows a process only the GPUs of slots. With more slots than GPUs in
// the environment's list, slots share those and never reach beyond them.
func (g *GPUs) Variables(slots []Slot) workflow.Environment {
	if len(slots) == 0 {
		return nil
	}
	var devices, positions []string
	for _, slot := range slots {
		device := strconv.Itoa(int(slot))
		if len(g.own) > 0 {
			device = g.own[int(slot)%len(g.own)]
		}
		if none := g.own != nil && len(g.own) == 0; !none && !slices.Contains(devices, device) {
			devices, positions = append(devices, device), append(positions, strconv.Itoa(len(devices)))
		}
	}
	chosen, all := "="+strings.Join(devices, ","), "="+strings.Join(positions, ",")
	if g.amd {
		return workflow.Environment{rocr + chosen, cuda + all, hip + all, ordinal + all}
	}
	return workflow.Environment{rocr + chosen, cuda + chosen}
}
