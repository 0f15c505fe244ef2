package worker

import "io"

// maxShort is the length of the longest short string: one that is written after
// a single byte of length.
const maxShort = 255

// appendShort appends s, cut to maxShort bytes.
func appendShort(b []byte, s string) []byte {
	s = s[:min(len(s), maxShort)]
	return append(append(b, byte(len(s))), s...)
}

func readShort(r io.Reader) (string, error) {
	n, err := readByte(r)
	if err != nil {
		return "", err
	}
	s := make([]byte, n)
	_, err = io.ReadFull(r, s)
	return string(s), err
}

func readByte(r io.Reader) (byte, error) {
	var b [1]byte
	_, err := io.ReadFull(r, b[:])
	return b[0], err
}
