package tcpnet

import "net"

// OverLoopback reports whether conn is a TCP connection between two loopback addresses.
func OverLoopback(conn net.Conn) bool {
	return isLoopback(conn.LocalAddr()) && isLoopback(conn.RemoteAddr())
}

func isLoopback(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}
