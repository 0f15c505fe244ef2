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

// Socket returns conn, or the connection under its TLS, if that is a TCP connection.
func Socket(conn net.Conn) (*net.TCPConn, bool) {
	if secured, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secured.NetConn()
	}
	tcp, ok := conn.(*net.TCPConn)
	return tcp, ok
}

// MTUAdvice ends the error of a connection on which only short packets have arrived.
const MTUAdvice = "the path may be dropping large packets, so check the MTU of each link on it"
