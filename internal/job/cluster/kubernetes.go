package cluster

import (
	"errors"
	"fmt"
)

// kubernetes is an Indexed Job, which tells a pod its index and nothing else.
var kubernetes = launcher{
	name: "Kubernetes Indexed Job",
	rank: "JOB_COMPLETION_INDEX",
	size: "TAGWIRE_SIZE",
	read: func(e *environment) *Job {
		const root = "TAGWIRE_ROOT to pod 0's name under a headless Service and a port, such as JOB-0.SERVICE:7000"
		if !e.has("TAGWIRE_SIZE") {
			e.fail("the environment has JOB_COMPLETION_INDEX but not TAGWIRE_SIZE: set that to the Job's completions, and %s", root)
			return nil
		}
		job := e.job("JOB_COMPLETION_INDEX", "TAGWIRE_SIZE", "")
		// Pods' addresses are reused, but the pod's name in TAGWIRE_ROOT includes the Job's
		// name.
		job.identity = e.identity("TAGWIRE_ROOT")
		job.advice = "the pods do not know where to meet: set " + root
		// A command run by "kubectl exec" has the pod's variables but is not a child of the
		// rank, so joinedVariable cannot reveal it. A lock that the rank holds does.
		job.lockedName = thisHost(fmt.Sprint("rank ", job.Rank, job.identity)).name()
		job.checkInherited = func() error {
			if !isLocked(job.lockedName) {
				return nil
			}
			return errors.New("this process has inherited JOB_COMPLETION_INDEX and TAGWIRE_SIZE in a pod whose rank is running already: " + aloneAdvice)
		}
		return job
	},
}
