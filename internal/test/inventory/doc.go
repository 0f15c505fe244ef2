// Package inventory lists what a process holds, so that checks can find what was
// left behind.
package inventory
