package certs

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/rawurl"
)

const (
	// leafValidity is less than the 200 days that Apple and Chromium allow.
	leafValidity = 90 * 24 * time.Hour
	// generationSize bounds the cache, which has two generations.
	generationSize = 1024
	maxCommonName  = 64
)

// A leafCache keeps the leaves in recent use. They share one key, which is never stored.
type leafCache struct {
	key *ecdsa.PrivateKey

	mu                sync.Mutex
	current, previous map[string]*cachedLeaf
}

type cachedLeaf struct {
	get         func() (*tls.Certificate, error)
	renewalTime time.Time
}

// Leaf returns a server certificate for a host name or IP address, with or without
// brackets and port. Calls for one host share one signing.
func (ca *CA) Leaf(host string) (*tls.Certificate, error) {
	host = strings.ToLower(strings.TrimSuffix(rawurl.GetHostName(host), "."))
	if host == "" {
		return nil, errors.New("a certificate needs a host name")
	}
	c, now := ca.leaves, time.Now()
	c.mu.Lock()
	leaf := c.current[host]
	if leaf == nil || now.After(leaf.renewalTime) {
		if leaf = c.previous[host]; leaf == nil || now.After(leaf.renewalTime) {
			leaf = &cachedLeaf{
				get:         sync.OnceValues(func() (*tls.Certificate, error) { return ca.signLeaf(host, now) }),
				renewalTime: now.Add(leafValidity / 2),
			}
		}
		if c.current == nil || len(c.current) >= generationSize {
			c.current, c.previous = map[string]*cachedLeaf{}, c.current
		}
		c.current[host] = leaf
	}
	c.mu.Unlock()
	return leaf.get()
}

// Fetch implements goproxy's CertStorage. It ignores goproxy's own signer, whose certificates
// strict clients reject.
func (ca *CA) Fetch(host string, _ func() (*tls.Certificate, error)) (*tls.Certificate, error) {
	return ca.Leaf(host)
}

// ServerConfig returns a configuration that presents a leaf for the client's SNI name or, without
// one, for fallback.
func (ca *CA) ServerConfig(fallback string) *tls.Config {
	return &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if hello.ServerName != "" {
			return ca.Leaf(hello.ServerName)
		}
		return ca.Leaf(fallback)
	}}
}

func (ca *CA) signLeaf(host string, now time.Time) (*tls.Certificate, error) {
	key := ca.leaves.key
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, err
	}
	keyID := sha256.Sum256(public)
	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"Reprise"}},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(leafValidity),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		SubjectKeyId:          keyID[:20],
		BasicConstraintsValid: true,
	}
	if len(host) <= maxCommonName {
		template.Subject.CommonName = host
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		template.IPAddresses = []net.IP{ip.AsSlice()}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.pair.Leaf, key.Public(), ca.pair.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("signing a certificate for %q: %w", host, err)
	}
	leaf, err := x509.ParseCertificate(der)
	// The CA is in the chain because Chromium's SPKI list matches only what was sent.
	return &tls.Certificate{Certificate: [][]byte{der, ca.pair.Leaf.Raw}, PrivateKey: key, Leaf: leaf}, err
}
