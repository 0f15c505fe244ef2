package cluster

import "strconv"

// firstSpecialStep begins the numbers of steps that srun has not started as such:
// a batch script, an interactive shell, a login.
const firstSpecialStep = 0xfffffff0

// slurm is srun without PMI-1.
var slurm = launcher{
	name: "Slurm's srun",
	rank: "SLURM_PROCID",
	size: "SLURM_STEP_NUM_TASKS",
	read: func(e *environment) *Job {
		step, _ := strconv.ParseInt(e.get("SLURM_STEP_ID"), 10, 64)
		if e.present("SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS") == nil && e.get("SLURM_PROCID") == "0" || step < 0 || step >= firstSpecialStep {
			return nil // a script or a shell in an allocation is no rank of it
		}
		job := e.job("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID")
		e.need("SLURM_JOB_ID")
		e.need("SLURM_STEP_ID")
		job.identity = e.identity("SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID")
		nodes := e.need("SLURM_STEP_NODELIST")
		if nodes == "" {
			return job
		}
		first, alone, err := FirstHost(nodes)
		switch {
		case err != nil:
			e.reject("SLURM_STEP_NODELIST=%.200q: %v", nodes, err)
		case alone:
			job.venue, job.OneHost = thisHost(job.identity), true
		case job.Rank == 0 && e.has("SLURM_NODEID") && e.get("SLURM_NODEID") != "0":
			job.advice = "rank 0 is not on the first host of SLURM_STEP_NODELIST, where the others look for it: use srun --mpi=pmi2, or set " + rootAdvice
		default:
			job.venue = addressOf(first, job.identity)
		}
		return job
	},
}

// stepIsOnOneHost reports whether the ranks of a job are the tasks of a step that has one host.
func (e *environment) stepIsOnOneHost(job *Job) bool {
	_, alone, _ := FirstHost(e.get("SLURM_STEP_NODELIST"))
	return alone && e.get("SLURM_STEP_NUM_TASKS") == strconv.Itoa(job.Size)
}
