package secure

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync"
)

// protocol is the name that both sides give in ALPN.
const protocol = "tagwire"

// Dialer returns the configuration for the side that makes a connection.
func Dialer() *tls.Config {
	c := common()
	c.InsecureSkipVerify = true // the proof of the secret stands in for this check
	return c
}

// Acceptor returns the configuration for the side that listens.
func Acceptor() *tls.Config {
	c := common()
	c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() }
	return c
}

func common() *tls.Config {
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		NextProtos:                  []string{protocol},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
}

// certificate is made when the first peer calls, so an unused listener costs nothing.
var certificate = sync.OnceValues(func() (*tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, fmt.Errorf("making a key for TLS: %w", err)
	}
	blank := new(x509.Certificate)
	der, err := x509.CreateCertificate(rand.Reader, blank, blank, public, private)
	if err != nil {
		return nil, fmt.Errorf("making a certificate for TLS: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, nil
})
