package fuzz

import (
	"encoding/base64"
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/worker"
)

func addressChecks() []check {
	refused := func(rule, variant, mention string, corrupt func(a script.Address) []byte) check {
		return check{rule: rule, variant: variant, play: func(s *fixture) {
			require.ErrorContains(s, new(worker.Address).UnmarshalBinary(corrupt(s.address)), mention)
		}}
	}
	return []check{
		{rule: "legal", variant: "address as text", play: func(s *fixture) {
			var parsed worker.Address
			text := base64.RawURLEncoding.EncodeToString(s.address.Bytes())
			require.NoError(s, parsed.UnmarshalText([]byte(text[:9]+" \n"+text[9:])))
			require.Equal(s, s.worker.Address(), parsed)
		}},
		refused("address-version", "address", "9", func(a script.Address) []byte { a.Version = 9; return a.Bytes() }),
		refused("address-version", "location", "9", func(a script.Address) []byte { a.LocationVersion = 9; return a.Bytes() }),
		refused("address-checksum", "", "address", func(a script.Address) []byte {
			b := a.Bytes()
			b[20] ^= 1
			return b
		}),
		refused("address-form", "no ID", "address", func(a script.Address) []byte { a.ID = 0; return a.Bytes() }),
		refused("address-form", "17 IPs", "address", func(a script.Address) []byte {
			a.IPs = slices.Repeat([]netip.Addr{netip.IPv6Loopback()}, 17)
			return a.Bytes()
		}),
		refused("address-form", "a byte over", "address", func(a script.Address) []byte {
			return script.Checksummed(append(a.Fields(), 0))
		}),
		refused("address-form", "a byte short", "address", func(a script.Address) []byte {
			fields := a.Fields()
			return script.Checksummed(fields[:len(fields)-1])
		}),
	}
}

// acceptorChecks have the peer dial.
func acceptorChecks() []check {
	// ignored sends a hello that the worker must not answer.
	ignored := func(rule, variant string, corrupt func(hello []byte) []byte) check {
		return check{rule: rule, variant: variant, play: func(s *fixture) {
			c := s.peer.Dial(s.address)
			c.Write(corrupt(s.peer.Hello.Bytes())...)
			c.ExpectEnd()
		}}
	}
	withLength := func(hello []byte, n uint16) []byte {
		binary.LittleEndian.PutUint16(hello[9:], n)
		return hello
	}
	// refused sends a hello, and then a proof that is wrong.
	refused := func(s *fixture, hello []byte, key [32]byte, proof func(key [32]byte, a []byte) []byte) {
		c := s.peer.Dial(s.address)
		c.Write(hello...)
		a, _ := c.ReadHello()
		c.Write(proof(c.Protect(key, hello, a), a)...)
		require.Equal(s, script.Refusal(), c.ReadToEnd())
	}
	return []check{
		{rule: "legal", variant: "newer dialer with the longest hello", play: func(s *fixture) {
			h := &s.peer.Hello
			h.Newest, h.Features, h.Extra = 9, 1<<63, make([]byte, 1024-57-len(h.Purpose))
			s.connect()
			s.requireWorking()
		}},
		{rule: "legal", variant: "lookup", needs: onTCP, options: []worker.Option{worker.WithSecret([]byte("sesame"))}, play: func(s *fixture) {
			require.Equal(s, script.KeyOf([]byte("sesame")), s.address.Key)
			s.peer.Hello.Purpose = "-lookup"
			c := s.peer.Dial(s.address)
			require.Empty(s, c.Prove(s.address).Purpose)
			s.address.Key = [32]byte{}
			require.Equal(s, s.address.Bytes(), c.ReadToEnd())
		}},
		ignored("hello-magic", "", func(h []byte) []byte { h[7] ^= 1; return h[:script.HelloPrefix] }),
		ignored("hello-length", "", func(h []byte) []byte { return withLength(h, 1025)[:script.HelloPrefix] }),
		ignored("hello-form", "short", func(h []byte) []byte { return withLength(h, 56)[:script.HelloPrefix+56] }),
		ignored("hello-form", "purpose does not fit", func(h []byte) []byte { h[67]++; return h }),
		ignored("hello-form", "long purpose", func(h []byte) []byte {
			return append(withLength(h, 57+33)[:67], append([]byte{33}, make([]byte, 33)...)...)
		}),
		ignored("hello-form", "liveness", func(h []byte) []byte { h[34] = 0x80; return h }),
		{rule: "hello-version", variant: "dialer", play: func(s *fixture) {
			s.peer.Hello.Newest, s.peer.Hello.Oldest = 9, 8
			c := s.peer.Dial(s.address)
			c.Write(s.peer.Hello.Bytes()...)
			_, hello := c.ReadHello()
			require.EqualValues(s, script.Version, hello.Newest)
			c.ExpectEnd()
		}},
		{rule: "proof", variant: "wrong key", play: func(s *fixture) {
			d := s.peer.Hello.Bytes()
			refused(s, d, s.peer.Key, func(key [32]byte, a []byte) []byte { return script.Proof(key, d, a) })
		}},
		{rule: "proof", variant: "wrong version", play: func(s *fixture) {
			d := s.peer.Hello.Bytes()
			refused(s, d, s.address.Key, func(key [32]byte, a []byte) []byte { return append([]byte{1}, script.Proof(key, d, a)[1:]...) })
		}},
		{rule: "proof", variant: "replayed", play: func(s *fixture) {
			c, d := s.peer.Dial(s.address), s.peer.Hello.Bytes()
			c.Write(d...)
			a, _ := c.ReadHello()
			key := c.Protect(s.address.Key, d, a)
			proof := script.Proof(key, d, a)
			c.Write(proof...)
			require.Equal(s, script.Verdict(key, d, a), c.Read(34))
			c.Close()
			refused(s, d, key, func([32]byte, []byte) []byte { return proof })
		}},
		{rule: "handshake-time", needs: onTCP, play: func(s *fixture) {
			oldest := s.peer.Dial(s.address)
			for range 512 {
				s.peer.Dial(s.address)
			}
			oldest.ExpectEnd()
		}},
	}
}

// dialerChecks have the worker dial.
func dialerChecks() []check {
	// badHello answers the worker's hello with one that it must refuse.
	badHello := func(rule, variant, mention string, answer func(d []byte, a script.Hello) []byte) check {
		return check{rule: rule, variant: variant, play: func(s *fixture) {
			s.open(s.peer.Address())
			c := s.peer.Accept()
			d, _ := c.ReadHello()
			s.peer.Hello.Purpose = ""
			c.Write(answer(d, s.peer.Hello)...)
			c.ExpectEnd()
			require.ErrorContains(s, s.requireEnd(endpoint.ErrPeerFailed), mention)
		}}
	}
	badVerdict := func(variant string, corrupt func(verdict []byte) []byte) check {
		return check{rule: "verdict", variant: variant, play: func(s *fixture) {
			s.open(s.peer.Address())
			c := s.peer.Accept()
			verdict, _ := c.Challenge()
			c.Write(corrupt(verdict)...)
			c.ExpectEnd()
			require.ErrorContains(s, s.requireEnd(endpoint.ErrPeerFailed), "secret")
		}}
	}
	return []check{
		badHello("hello-magic", "acceptor", "tagwire", func([]byte, script.Hello) []byte { return []byte("HTTP/1.1 400\r\n") }),
		badHello("hello-version", "acceptor", "99", func(_ []byte, a script.Hello) []byte {
			a.Newest, a.Oldest = 99, 99
			return a.Bytes()
		}),
		badHello("hello-echo", "", "echo", func(d []byte, _ script.Hello) []byte { return d }),
		badHello("hello-identity", "", "worker", func(_ []byte, a script.Hello) []byte { a.ID ^= 2; return a.Bytes() }),
		badVerdict("refusal", func([]byte) []byte { return script.Refusal() }),
		badVerdict("forged", func(v []byte) []byte { v[33] ^= 1; return v }),
	}
}
