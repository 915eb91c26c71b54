// Package hardware shares out a machine's CPUs and GPUs.
package hardware

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A CPU is the kernel's number for one hardware thread.
type CPU int

// CPUs hands out a set of CPUs, each to one taker at a time.
type CPUs struct {
	nodes   [][]CPU     // by NUMA node
	core    map[CPU]CPU // the first thread of each one's physical core
	taken   map[CPU]bool
	sharers map[CPU]int // by core: its threads that are taken
}

// NewCPUs learns from sys, which is /sys, how the allowed CPUs are laid out.
// Those that it says nothing of are separate cores of one node.
func NewCPUs(sys fs.FS, allowed []CPU) *CPUs {
	c := &CPUs{core: map[CPU]CPU{}, taken: map[CPU]bool{}, sharers: map[CPU]int{}}
	nodeOf := map[CPU]string{}
	lists, _ := fs.Glob(sys, "devices/system/node/node*/cpulist")
	for _, list := range lists {
		for _, cpu := range readList(sys, list) {
			nodeOf[cpu] = path.Dir(list)
		}
	}
	index := map[string]int{}
	for _, cpu := range allowed {
		if _, seen := index[nodeOf[cpu]]; !seen {
			index[nodeOf[cpu]], c.nodes = len(c.nodes), append(c.nodes, nil)
		}
		node := index[nodeOf[cpu]]
		c.nodes[node] = append(c.nodes[node], cpu)
		siblings := readList(sys, fmt.Sprintf("devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))
		c.core[cpu] = slices.Min(append(siblings, cpu))
	}
	return c
}

// readList reads a file such as "0-3,8".
func readList(sys fs.FS, name string) (cpus []CPU) {
	text, _ := fs.ReadFile(sys, name)
	for span := range strings.SplitSeq(strings.TrimSpace(string(text)), ",") {
		from, to, _ := strings.Cut(span, "-")
		first, err := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		for cpu := first; err == nil && cpu <= max(first, last); cpu++ {
			cpus = append(cpus, CPU(cpu))
		}
	}
	return cpus
}

// Len is the number of CPUs, free or not.
func (c *CPUs) Len() int { return len(c.core) }

// Take returns n free CPUs, or all that are free if those are fewer. They are on
// as few NUMA nodes as can be, and on idle physical cores before busy ones.
func (c *CPUs) Take(n int) (cpus []CPU) {
	for len(cpus) < n {
		free := c.bestNode(n - len(cpus))
		if len(free) == 0 {
			break
		}
		for range min(n-len(cpus), len(free)) {
			cpu := slices.MinFunc(free, func(a, b CPU) int { return cmp.Compare(c.sharers[c.core[a]], c.sharers[c.core[b]]) })
			free = slices.DeleteFunc(free, func(other CPU) bool { return other == cpu })
			c.taken[cpu] = true
			c.sharers[c.core[cpu]]++
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// bestNode returns the free CPUs of the node that can give the most of n, then
// the most idle cores. Of equals it picks the fullest, to leave room for wide jobs.
func (c *CPUs) bestNode(n int) (best []CPU) {
	var bestScore [3]int
	for _, node := range c.nodes {
		free := slices.DeleteFunc(slices.Clone(node), func(cpu CPU) bool { return c.taken[cpu] })
		idle := map[CPU]bool{}
		for _, cpu := range free {
			if core := c.core[cpu]; c.sharers[core] == 0 && len(idle) < n {
				idle[core] = true
			}
		}
		if score := [3]int{min(n, len(free)), len(idle), -len(free)}; slices.Compare(score[:], bestScore[:]) > 0 {
			best, bestScore = free, score
		}
	}
	return best
}

// Release frees what Take returned.
func (c *CPUs) Release(cpus []CPU) {
	for _, cpu := range cpus {
		c.taken[cpu] = false
		c.sharers[c.core[cpu]]--
	}
}
