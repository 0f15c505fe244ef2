//go:build !linux

package tcpnet

func interfaceAddrsWithoutNetlink() []interfaceAddr { return nil }
