// Package heaplink is a link within one process, on rings in the heap. The self lane
// joins two workers with a [Pair], and every worker reaches itself by a [Loop],
// whichever lanes it has.
package heaplink
