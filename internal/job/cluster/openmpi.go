package cluster

import "regexp"

// Open MPI 5 names a job after mpirun's host and process, as in "prterun-node1-64@1".
// Its server on each host is at a place such as "prterun-node1-64@0.0;tcp4://127.0.0.1:43957".
var (
	mpirunHost = regexp.MustCompile(`^[a-z]+-([\w.-]+)-\d+@\d+$`)
	pmixServer = regexp.MustCompile(`;tcp4://([\d.]+:\d+)$`)
)

// openMPI is Open MPI's mpirun. It offers only PMIx, which takes a C library to speak.
var openMPI = launcher{
	name:    "Open MPI's mpirun",
	rank:    "OMPI_COMM_WORLD_RANK",
	size:    "OMPI_COMM_WORLD_SIZE",
	related: []string{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "PMIX_RANK"},
	read: func(e *environment) *Job {
		job := e.job("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK")
		job.identity = e.identity("PMIX_NAMESPACE")
		if e.present("TAGWIRE_ID", "TAGWIRE_ROOT") == nil && job.Size > 1 {
			e.need("OMPI_COMM_WORLD_LOCAL_SIZE")
			e.need("PMIX_NAMESPACE")
		}
		if server := pmixServer.FindStringSubmatch(e.get("PMIX_SERVER_URI2")); server != nil {
			job.checkReachable = checkLauncherListens(server[1], "PMIX_SERVER_URI2")
		}
		e.countHosts(job, "OMPI_COMM_WORLD_LOCAL_SIZE")
		if job.OneHost {
			// A namespace comes from a process ID, which containers repeat. The
			// server's address is unique on its host.
			job.discovery = thisHost(job.identity + e.identity("PMIX_SERVER_URI2", "PMIX_SERVER_URI4"))
			return job
		}
		// mpirun does not say where rank 0 is, but most often puts it on its own host.
		port := knownPort{port: portOf(job.identity), hostsUncertain: true}
		if host := mpirunHost.FindStringSubmatch(e.get("PMIX_NAMESPACE")); host != nil {
			port.hosts = host[1:]
		}
		job.discovery = port
		return job
	},
}
