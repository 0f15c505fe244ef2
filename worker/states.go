package worker

// An EndpointState is how far an endpoint has got in its life.
type EndpointState string

// The states of an endpoint. Later versions may add more.
const (
	StateConnecting   EndpointState = "connecting" // it holds sends until a lane is found
	StateOpen         EndpointState = "open"
	StateReconnecting EndpointState = "reconnecting" // its connection was lost, and it holds sends until another is made
	StateClosing      EndpointState = "closing"      // either side has begun to close it
	StateEnded        EndpointState = "ended"        // it has closed, failed or been aborted
)

// An OperationKind is a kind of [PendingOperation].
type OperationKind string

// The kinds of operation. Later versions may add more.
const (
	KindSend    OperationKind = "send"
	KindReceive OperationKind = "receive"
	KindProbe   OperationKind = "probe"

	KindNotify OperationKind = "notify"
	KindCall   OperationKind = "call"
	KindReply  OperationKind = "reply"

	KindOpen   OperationKind = "open"
	KindPut    OperationKind = "put" // or an accumulation
	KindGet    OperationKind = "get"
	KindAtomic OperationKind = "atomic"
	KindFlush  OperationKind = "flush"
	KindWait   OperationKind = "wait" // a call of [Region.Wait]
)

// A Need is what a [PendingOperation] waits for.
type Need string

// The needs of an operation. Later versions may add more.
const (
	NeedConnection Need = "a connection"       // the endpoint is connecting or reconnecting
	NeedRoom       Need = "room at the peer"   // the peer has not taken in what was sent before
	NeedReceive    Need = "a matching receive" // the send goes by rendezvous, and no receive fits it
	NeedMessage    Need = "a matching message" // none fits the receive or probe
	NeedTransfer   Need = "its transfer"       // it has matched, and bytes are moving
	NeedStream     Need = "its GPU stream"     // earlier work on the buffer's stream has not finished
	NeedAnswer     Need = "the peer's answer"  // it must come from the peer's worker, or for a call from the handler
	NeedSignal     Need = "a signal"           // the counter has not reached its value
)
