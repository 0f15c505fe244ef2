// Package simlane is a lane whose every choice comes from a seed.
//
// Nothing passes from one end of a link to the other, and no end is woken, except
// in [Network.Step]. A test that lets the workers come to rest after each step
// therefore sees the same run every time. By the seed, the lane delays frames, hands
// them over in parts, refuses sends, holds frames back from a flush, reorders bulk
// frames and fails one-sided reads and writes, which it does at once or bit by bit in
// the background. On request it cuts links.
package simlane
