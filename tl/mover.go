package tl

import "github.com/tagwire/tagwire/tl/mem"

// MaxTransfers is the most transfers that the worker has under way on one [Mover].
const MaxTransfers = 64

// A Mover is like a [OneSided] link, but a device does the copying while the caller
// goes on. A transfer may be of any length: the link cuts it up as it must. A link is
// never both, and either both ends are Movers or neither is.
//
// A transfer that has started is under way until the link ends it by calling its
// [Completion], once, from Poll. Transfers end in any order, and a long one should
// not hold up those behind it. None may need the peer's process to run in order to
// end. As with OneSided, keys may hold anything, and a failure does not end the link.
//
// The link's other methods cover transfers, as follows:
//
//   - Poll counts the end of one as progress.
//   - Arm also asks for a signal once one has ended, or needs a Poll to go on.
//   - Close ends them all without calling their Completions. When it returns, the
//     link touches none of their buffers again.
type Mover interface {
	Exposer

	// StartRead begins to copy n bytes, at least one, from the buffer that the peer
	// exposed under key into dst. They lie at offset in both. It keeps no reference
	// to key. If it returns an error, nothing has started.
	StartRead(dst mem.Buffer, key []byte, offset, n int, done Completion) error

	// StartWrite is the reverse of StartRead.
	StartWrite(src mem.Buffer, key []byte, offset, n int, done Completion) error

	// Stop asks that the transfer under way with this Completion end soon, whether
	// or not it is whole. It still ends through Poll, and may be stopped again.
	Stop(done Completion)
}

// A Completion hears of the end of a transfer. It is comparable, and no two
// transfers that are under way have equal ones.
type Completion interface {
	// Transferred says that the link has let go of the local buffer. It calls no
	// method of the link but Revoke.
	//
	// If err is nil, every byte is in place, and a peer that is sent a frame
	// afterwards sees what was written. Otherwise any of them may have been copied.
	// What a failed write had already sent may yet land, but only until the peer
	// revokes its key.
	Transferred(err error)
}
