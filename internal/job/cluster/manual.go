package cluster

// manual is "tagwire run", or a script of the user's that sets the same variables.
var manual = launcher{
	name:    "tagwire's own variables",
	rank:    "TAGWIRE_RANK",
	size:    "TAGWIRE_SIZE",
	related: []string{"TAGWIRE_SIZE", "TAGWIRE_LOCAL_RANK", "TAGWIRE_ID", "TAGWIRE_ROOT"},
	read: func(e *environment) *Job {
		job := e.job("TAGWIRE_RANK", "TAGWIRE_SIZE", "TAGWIRE_LOCAL_RANK")
		job.advice = "the environment has TAGWIRE_RANK and TAGWIRE_SIZE but neither TAGWIRE_ID nor TAGWIRE_ROOT: set " + rootAdvice
		return job
	},
}
