package hardware

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"
)

// machine numbers its CPUs as Linux does: every core, then their second threads.
type machine struct{ nodes, cores int } // cores of each node

func (m machine) all() (cpus []CPU) {
	for cpu := range CPU(2 * m.nodes * m.cores) {
		cpus = append(cpus, cpu)
	}
	return cpus
}

func (m machine) core(cpu CPU) int { return int(cpu) % (m.nodes * m.cores) }

func (m machine) node(cpu CPU) int { return m.core(cpu) / m.cores }

func (m machine) sys() fstest.MapFS {
	sys, total := fstest.MapFS{}, m.nodes*m.cores
	for _, cpu := range m.all() {
		first, last := m.node(cpu)*m.cores, (m.node(cpu)+1)*m.cores-1
		sys[fmt.Sprintf("devices/system/node/node%d/cpulist", m.node(cpu))] = file("%d-%d,%d-%d\n", first, last, total+first, total+last)
		sys[fmt.Sprintf("devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu)] = file("%d,%d\n", m.core(cpu), total+m.core(cpu))
	}
	return sys
}

func file(format string, numbers ...any) *fstest.MapFile {
	return &fstest.MapFile{Data: fmt.Appendf(nil, format, numbers...)}
}

func TestCPUsTake(t *testing.T) {
	m := machine{nodes: 2, cores: 4}
	for name, c := range map[string]struct {
		cpus  *CPUs
		takes []int
		want  string
	}{
		"small jobs leave a node whole":      {NewCPUs(m.sys(), m.all()), []int{1, 2, 4}, "[[0] [1 2] [4 5 6 7]]"},
		"idle cores come before threads":     {NewCPUs(m.sys(), m.all()), []int{4, 3, 1, 1}, "[[0 1 2 3] [4 5 6] [7] [8]]"},
		"one node comes before idle cores":   {NewCPUs(m.sys(), m.all()), []int{6}, "[[0 1 2 3 8 9]]"},
		"a wide job fills a node first":      {NewCPUs(m.sys(), m.all()), []int{10}, "[[0 1 2 3 8 9 10 11 4 5]]"},
		"only the allowed ones are given":    {NewCPUs(m.sys(), []CPU{3, 4, 5}), []int{2, 2}, "[[4 5] [3]]"},
		"an unknown layout is one flat node": {NewCPUs(fstest.MapFS{}, []CPU{2, 4, 6}), []int{2, 1}, "[[2 4] [6]]"},
	} {
		var got [][]CPU
		for _, n := range c.takes {
			got = append(got, c.cpus.Take(n))
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestCPUsAreExclusiveAndClose(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := machine{rapid.IntRange(1, 4).Draw(t, "nodes"), rapid.IntRange(1, 6).Draw(t, "cores")}
		free := rapid.SliceOfNDistinct(rapid.SampledFrom(m.all()), 1, -1, rapid.ID).Draw(t, "allowed")
		cpus := NewCPUs(m.sys(), free)
		var held [][]CPU
		t.Repeat(map[string]func(*rapid.T){
			"take": func(t *rapid.T) {
				n := rapid.IntRange(0, len(free)).Draw(t, "n")
				room := make([]int, m.nodes)
				for _, cpu := range free {
					room[m.node(cpu)]++
				}
				taken, before := cpus.Take(n), len(free)
				free = slices.DeleteFunc(free, func(cpu CPU) bool { return slices.Contains(taken, cpu) })
				if held = append(held, taken); len(taken) != n || len(free) != before-n {
					t.Fatalf("%v are not %d free CPUs", taken, n)
				}
				busy := map[int]int{}
				for _, cpu := range slices.Concat(held...) {
					busy[m.core(cpu)]++
				}
				for _, cpu := range taken {
					if n <= slices.Max(room) && m.node(cpu) != m.node(taken[0]) {
						t.Fatalf("%v span nodes that had room for %v", taken, room)
					}
					idleNearby := func(other CPU) bool { return m.node(other) == m.node(cpu) && busy[m.core(other)] == 0 }
					if busy[m.core(cpu)] > 1 && slices.ContainsFunc(free, idleNearby) {
						t.Fatalf("%d shares a core, and its node has an idle one among %v", cpu, free)
					}
				}
			},
			"release": func(t *rapid.T) {
				if len(held) > 0 {
					i := rapid.IntRange(0, len(held)-1).Draw(t, "which")
					cpus.Release(held[i])
					free = append(free, held[i]...)
					held = slices.Delete(held, i, i+1)
				}
			},
		})
	})
}

func TestGPUs(t *testing.T) {
	const agents = "sys/class/kfd/kfd/topology/nodes/"
	nvidia := fstest.MapFS{"dev/nvidiactl": {}, "dev/nvidia0": {}, "dev/nvidia1": {}, "dev/nvidia2": {}, "dev/nvidia3": {}}
	amd := fstest.MapFS{agents + "0/gpu_id": file("0\n"), agents + "1/gpu_id": file("51\n"), agents + "2/gpu_id": file("7\n"), agents + "3/gpu_id": file("9\n")}
	const renumbered = " CUDA=0,1 HIP=0,1 GPU_DEVICE_ORDINAL=0,1"
	for _, c := range []struct {
		root  fstest.MapFS
		env   string
		count int
		want  string // for a job of two, after a job of one
	}{
		{nil, "", 0, "ROCR=1,2 CUDA=1,2"},
		{nvidia, "", 4, "ROCR=1,2 CUDA=1,2"},
		{nvidia, "CUDA=GPU-a,GPU-b,GPU-c", 3, "ROCR=GPU-b,GPU-c CUDA=GPU-b,GPU-c"},
		{nvidia, "CUDA=3", 1, "ROCR=3 CUDA=3"},
		{nvidia, "CUDA=-1", 0, "ROCR= CUDA="},
		{amd, "", 3, "ROCR=1,2" + renumbered},
		{amd, "ROCR=4,5,6 CUDA=4,5,6", 3, "ROCR=5,6" + renumbered},
		{amd, "ROCR=4,5,6,7 HIP=0,3,2", 3, "ROCR=7,6" + renumbered},
		{amd, "HIP=2,1,0", 3, "ROCR=1,0" + renumbered},
	} {
		gpus := NewGPUs(c.root, strings.Fields(strings.ReplaceAll(c.env, "=", "_VISIBLE_DEVICES=")))
		gpus.Take(1)
		gpus.Release(gpus.Take(3))
		got := strings.ReplaceAll(strings.Join(gpus.Variables(gpus.Take(2)), " "), "_VISIBLE_DEVICES", "")
		if got != c.want || gpus.Len() != c.count {
			t.Errorf("with %q: %d GPUs and %q, want %d and %q", c.env, gpus.Len(), got, c.count, c.want)
		}
	}
}
