package cluster

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

const (
	// firstSpecialStep is the lowest number of the steps that are not srun tasks: a batch
	// script, an interactive shell or a login.
	firstSpecialStep = 0xfffffff0
	// maxSearched is the most hosts of a step on which a rank looks for rank 0.
	maxSearched = 64
)

// slurm is srun without PMI-1.
var slurm = launcher{
	name: "Slurm's srun",
	rank: "SLURM_PROCID",
	size: "SLURM_STEP_NUM_TASKS",
	read: func(e *environment) *Job {
		if e.outsideStep() {
			return nil
		}
		job := e.job("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID")
		e.need("SLURM_JOB_ID")
		e.need("SLURM_STEP_ID")
		job.identity = e.identity("SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID")
		job.checkInherited = e.checkTerminal
		nodes := e.need("SLURM_STEP_NODELIST")
		if nodes == "" {
			return job
		}
		hosts, err := Hosts(nodes, maxSearched)
		switch {
		case err != nil:
			e.reject("SLURM_STEP_NODELIST=%.200q: %v", nodes, err)
		case len(hosts) == 1:
			job.discovery, job.OneHost, job.checkReachable = thisHost(job.identity), true, checkLauncherNamespace(e.stepDaemon())
		default:
			job.discovery, job.manyHosts = knownPort{port: portOf(job.identity), hosts: e.likelyHosts(hosts), hostsUncertain: true}, true
		}
		return job
	},
}

// likelyHosts returns where rank 0 of a step on the given hosts may be.
func (e *environment) likelyHosts(hosts []string) []string {
	if !strings.HasPrefix(e.get("SLURM_DISTRIBUTION"), "arbitrary") {
		hosts = hosts[:1]
	}
	// Slurm's names for nodes need not resolve. A batch script runs srun on the first of them.
	if launch := e.get("SLURM_LAUNCH_NODE_IPADDR"); launch != "" {
		hosts = append(hosts, launch)
	}
	return hosts
}

// outsideStep reports whether this process belongs to a script or a shell in an allocation, and so is no rank of it.
func (e *environment) outsideStep() bool {
	step, _ := strconv.ParseInt(e.get("SLURM_STEP_ID"), 10, 64)
	noStep := e.present("SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS") == nil && e.get("SLURM_PROCID") == "0"
	return noStep || step < 0 || step >= firstSpecialStep || e.inBatchScript()
}

var (
	batchStepTitle = regexp.MustCompile(`^slurmstepd: \[[^\]]*\.batch`)
	severalTasks   = regexp.MustCompile(`^([2-9]|[1-9]\d)`)
)

// inBatchScript reports whether Slurm has started this process's task as a batch script.
// One that was submitted inside a step has that step's variables.
func (e *environment) inBatchScript() bool {
	if e.get("SLURM_PROCID") != "0" {
		return false
	}
	// In a container the daemon may be hidden, but the script is alone on a host where the step had several tasks.
	alone := e.get("SLURM_NODEID") == "0" && e.get("SLURM_GTIDS") == "0"
	return alone && severalTasks.MatchString(e.get("SLURM_STEP_TASKS_PER_NODE")) || batchStepTitle.MatchString(commandLineOf(e.stepDaemon()))
}

// task returns the process that Slurm has started, or -1.
func (e *environment) task() int {
	pid, err := strconv.Atoi(e.get("SLURM_TASK_PID"))
	if err != nil || pid < 1 {
		return -1
	}
	return pid
}

// stepDaemon returns the slurmstepd that has started this process's task, or 0 if it cannot be seen.
func (e *environment) stepDaemon() int { return parentOf(e.task()) }

// checkTerminal is the diagnosis for a command in the shell of "srun --pty". The other tasks
// of that step were shells without input, and have exited.
func (e *environment) checkTerminal() error {
	if !e.has("SLURM_PTY_PORT") || e.get("SLURM_PROCID") != "0" || !typedAtTerminal(e.task()) {
		return nil
	}
	return errors.New("this process has inherited SLURM_PROCID and SLURM_STEP_NUM_TASKS from the shell of srun --pty: start it with srun, or " + aloneAdvice)
}

// isStep reports whether a job has as many ranks as Slurm's step has tasks, and this process has the same number in both.
func (e *environment) isStep(rank, size string) bool {
	return e.has(size) && e.get(size) == e.get("SLURM_STEP_NUM_TASKS") && e.get(rank) == e.get("SLURM_PROCID")
}
