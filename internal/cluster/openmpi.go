package cluster

// openMPI is Open MPI's mpirun. It offers only PMIx, which takes a C library to speak.
var openMPI = launcher{
	name:   "Open MPI's mpirun",
	rank:   "OMPI_COMM_WORLD_RANK",
	size:   "OMPI_COMM_WORLD_SIZE",
	traces: []string{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "PMIX_RANK"},
	read: func(e *environment) *Job {
		job := e.job("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK")
		job.identity = e.identity("PMIX_NAMESPACE")
		job.advice = "the job spans hosts, and mpirun does not say where rank 0 is: set " + rootAdvice + ", as in mpirun -x TAGWIRE_ROOT=node1:7000"
		if e.present("TAGWIRE_ID", "TAGWIRE_ROOT") == nil && job.Size > 1 {
			e.need("OMPI_COMM_WORLD_LOCAL_SIZE")
			e.need("PMIX_NAMESPACE")
		}
		job.OneHost = e.allHere(job, "OMPI_COMM_WORLD_LOCAL_SIZE")
		if job.OneHost {
			// A namespace comes from a process ID, which containers repeat. The
			// server's address is unique on its host.
			job.venue = thisHost(job.identity + e.identity("PMIX_SERVER_URI2", "PMIX_SERVER_URI4"))
		}
		return job
	},
}
