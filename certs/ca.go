// Package certs is the certificate authority with which the proxy intercepts TLS: one for each
// installation, the leaf certificates that it signs, and the trust stores that contain it.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	certFile = "reprise-ca.pem"
	keyFile  = "reprise-ca-key.pem"

	caValidityYears = 10
	// backdate covers clients whose clock is behind.
	backdate = 48 * time.Hour
)

// A CA signs the certificates that the proxy presents to clients. It is safe for concurrent use.
type CA struct {
	pair   tls.Certificate
	path   string
	leaves *leafCache
}

// GetConfigDirectory returns the directory of this installation: $REPRISE_HOME, or else "reprise" in the user's
// configuration directory. It need not exist.
func GetConfigDirectory() (string, error) {
	if home := os.Getenv("REPRISE_HOME"); home != "" {
		return filepath.Abs(home)
	}
	config, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("no directory for the CA: %w; set REPRISE_HOME", err)
	}
	return filepath.Join(config, "reprise"), nil
}

// Default opens the CA in [Home].
func Default() (*CA, error) {
	home, err := GetConfigDirectory()
	if err != nil {
		return nil, err
	}
	return Open(home)
}

// Open returns the CA that is stored below home, and creates it if there is none. Concurrent
// processes all get the same CA.
func Open(home string) (*CA, error) {
	dir := filepath.Join(home, "ca")
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := createCA(dir); err != nil {
			return nil, fmt.Errorf("cannot create a CA in %s: %w; set REPRISE_HOME to a directory you can write to", home, err)
		}
	}
	path := filepath.Join(dir, certFile)
	pair, err := tls.LoadX509KeyPair(path, filepath.Join(dir, keyFile))
	if err == nil && time.Now().After(pair.Leaf.NotAfter) {
		err = fmt.Errorf("it expired on %s", pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	if err != nil {
		return nil, fmt.Errorf("the CA in %s is unusable: %w; remove that directory to get a new one", dir, err)
	}
	return newCA(pair, path)
}

// New returns a CA that exists only in memory, for tests and temporary servers.
func New() (*CA, error) {
	cert, key, err := generateKeyPair()
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, err
	}
	return newCA(pair, "")
}

func newCA(pair tls.Certificate, path string) (*CA, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return &CA{pair: pair, path: path, leaves: &leafCache{key: key}}, nil
}

// createCA fills a private temporary directory and renames it to dir, so that the key and the
// certificate appear atomically.
func createCA(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	temporary, err := os.MkdirTemp(filepath.Dir(dir), "ca-draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temporary)
	cert, key, err := generateKeyPair()
	if err != nil {
		return err
	}
	if err := errors.Join(
		os.WriteFile(filepath.Join(temporary, keyFile), key, 0o600),
		os.WriteFile(filepath.Join(temporary, certFile), cert, 0o644), // the certificate is public
	); err != nil {
		return err
	}
	err = os.Rename(temporary, dir)
	if _, statErr := os.Stat(filepath.Join(dir, certFile)); statErr == nil {
		return nil // created by this process or by a concurrent one
	}
	return err
}

func generateKeyPair() (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	now := time.Now()
	template := &x509.Certificate{
		// Trust stores confuse different CAs of one name.
		Subject:               pkix.Name{Organization: []string{"Reprise"}, CommonName: "Reprise CA " + rand.Text()[:8]},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.AddDate(caValidityYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	return encodeCertificate(cert), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), nil
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// Path returns the file of the certificate, or "" for a CA in memory.
func (ca *CA) Path() string { return ca.path }

// PEM returns the certificate as clients import it.
func (ca *CA) PEM() []byte { return encodeCertificate(ca.pair.Leaf.Raw) }

// Certificate returns the certificate with its key, as goproxy takes it. Its Leaf is set.
func (ca *CA) Certificate() *tls.Certificate { return &ca.pair }

// Pool returns a new pool that trusts this CA alone.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.pair.Leaf)
	return pool
}

// SPKI returns the hash of the public key, as Chromium's
// --ignore-certificate-errors-spki-list takes it.
func (ca *CA) SPKI() string {
	sum := sha256.Sum256(ca.pair.Leaf.RawSubjectPublicKeyInfo)
	return base64.StdEncoding.EncodeToString(sum[:])
}
