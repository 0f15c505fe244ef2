package stream

// A Conn is a byte stream whose methods never wait. They are called from one
// goroutine at a time.
//
// A Conn signals either by calling the function given to Start, or by some means
// that its lane arranges with the worker, such as a descriptor.
type Conn interface {
	// Start is called once, before any other method but Close.
	Start(wake func())

	// Read fills a, which is not empty, and then b. It returns a count or an
	// error, never both, and neither if nothing has arrived yet.
	Read(a, b []byte) (int, error)

	// Write takes as much of a, which is not empty, and then of b as there is
	// room for, which may be nothing. An error is final. Read goes on to return
	// what can still be read, and then says why the stream ended.
	Write(a, b []byte) (int, error)

	// Flushed reports whether all that Write took has left the process.
	Flushed() bool

	// Writable reports whether Write or Flushed is worth trying again.
	Writable() bool

	// Arm is called only when the last Read found nothing. It asks for a signal
	// once Read has something to return or Writable turns true, and reports
	// false if Read has something already.
	Arm() bool

	// Close releases the stream. It is called once.
	Close() error
}
