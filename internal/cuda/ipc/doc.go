// Package ipc is the cuda lane: it reads a peer's GPU memory.
package ipc
