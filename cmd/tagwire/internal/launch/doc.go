// Package launch runs the ranks of a job as processes on this machine.
//
// [Run] finds or builds the program, hosts the point where the ranks meet,
// relays their output line by line and passes signals on. A supervisor decides
// when the job must end and which rank is to blame, and a processSet carries that out
// on the processes. If the job asks for it, a replacer has ranks that fail started again.
//
// On Linux the processSet is run by a reaper: a second copy of the launcher's executable,
// which this package's init function takes over. The reaper is the parent of
// the ranks and adopts whatever they orphan, so it can end every process of
// the job, even one in a session of its own, and it does so when the launcher
// dies. Each rank leads a process group, out of the terminal's reach, so a
// signal arrives only by way of the launcher, and therefore once.
//
// A rank that is debugged is a headless Delve, started like any other rank. The launcher runs
// Delve's client itself, or says where the user's can connect.
//
// Elsewhere the ranks are plain children in the launcher's process group. The
// terminal interrupts and suspends them itself, their children are left alone,
// and they survive a launcher that is killed.
package launch
