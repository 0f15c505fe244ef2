// Package rma has the parts of remote memory access that need no worker: keys, the checks on an
// access, atomic updates, and loads and stores on a region that is mapped into this process.
//
// A word is always updated with the processor's atomic instructions, whether by a peer that has
// mapped it or by the owner's worker on behalf of one that has not. So all updates of a word
// are atomic together.
package rma
