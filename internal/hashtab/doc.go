// Package hashtab provides a hash table for keys that come and go with every
// message.
//
// Go's map marks deleted slots and rebuilds itself when they pile up, so a
// steady stream of fresh keys makes it allocate. This table closes the gap that
// a deletion leaves, and allocates only to grow.
package hashtab
