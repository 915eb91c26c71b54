package worker

import (
	pb "sluice/api/sluice/v1"
	"sluice/internal/interface/hardware"
	"sluice/internal/workflow"
)

// provisions are the CPUs and GPUs that a worker shares out, under its mu.
type provisions struct {
	cpus *hardware.CPUs
	gpus *hardware.GPUs
}

// A share is what one attempt holds.
type share struct {
	cpus         []hardware.CPU // none if it is not pinned
	gpus         []hardware.Slot
	gpuVariables workflow.Environment
}

// take provides for a task that fits.
func (p *provisions) take(task *pb.Task) share {
	if p.cpus == nil {
		p.cpus, p.gpus = ownCPUs(), ownGPUs()
	}
	s := share{gpus: p.gpus.Take(int(task.Needs.Gpus))}
	s.gpuVariables = p.gpus.Variables(s.gpus)
	// With fewer CPUs, jobs must share them. With more than hyperthreads explain,
	// others are using them too, and only the kernel knows which are idle.
	if cores := int(task.Capacity.Cores); cores <= p.cpus.Len() && p.cpus.Len() <= 2*cores {
		s.cpus = p.cpus.Take(int(task.Needs.Cores))
	}
	return s
}

func (p *provisions) release(s share) {
	p.cpus.Release(s.cpus)
	p.gpus.Release(s.gpus)
}
