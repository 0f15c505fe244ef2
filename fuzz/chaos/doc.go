// Chaos kills, stops and continues real ranks at random moments, breaks the network
// between them, and checks that the others survive. It needs Linux.
//
// Usage:
//
//	go run ./fuzz/chaos [-rounds N] [-seed S] [-parallel N] [-lane NAME] [-network PERCENT] [-patience D] [-v]
//
// A round is a job of 3 to 6 processes with random settings. Its ranks exchange
// messages, make calls, reach one another's memory and run collectives, and check
// every byte. After an error they call Shrink and begin again. In some rounds
// they then call Grow, and new processes replace the dead.
//
// By default half of the rounds have two or three hosts, which are network namespaces
// with two links each. There connections are reset, links go down and come back, and
// hosts are cut off. Those rounds need root, iproute2 and nsenter, and are otherwise skipped.
//
// A round fails if
//
//   - no rank makes progress, in which case the report has their goroutines;
//   - a rank crashes, gets a wrong byte, or has a buffer written after its call;
//   - an error has no cause, or names as failed a rank that was not harmed. A reset,
//     or an outage that is much shorter than the liveness limit, harms nobody;
//   - an error in the traffic that follows a death does not match ErrPeerFailed;
//   - survivors disagree on who is left, or leave out a rank that was not harmed;
//   - two parts of a job go on, or Grow fails although all its ranks are unharmed;
//   - a process or a file is left behind or, in a rank that has closed, a
//     goroutine, a descriptor or a mapping.
//
// A rank that wakes or gets its links back near the liveness limit, and the peers that
// gave it up, each take the other for dead. So in a round where that can have happened, by
// design or because the machine starved a rank, blame is not judged. The summary counts those.
//
// A seed fixes a round's settings, traffic and strikes, but not the scheduling of
// its processes: a failure may take several runs to come back.
package main
