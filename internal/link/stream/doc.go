// Package stream carries a lane's frames over a byte stream.
//
// A [Link] does the framing over any non-blocking [Conn]. A lane brings its own
// Conn, or makes one from a net.Conn with [Relay]. [WithTLS] encrypts a Conn.
//
// On the stream a frame is the length of its body in 4 bytes, the three header
// words in 8 bytes each, and the body. Numbers are little-endian.
//
// System calls cost more than copying small frames and less than copying large
// ones. So a link gathers small frames into one write and takes many from one
// read, while large bodies go straight between the stream and the memory of the
// sender or receiver.
package stream
