package subprocess

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
)

// proxyVariables are read by curl, git, Python, Go, gRPC and, with NODE_USE_ENV_PROXY, Node.js. Each is
// set in both letter cases, since clients differ in which they read.
var proxyVariables = []string{"http_proxy", "https_proxy", "all_proxy"}

// trustVariables each name a PEM file. All but the last replace the client's root certificates.
var trustVariables = []string{
	"SSL_CERT_FILE", // OpenSSL, and so Python, Ruby and PHP; Go
	"CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
	"NODE_EXTRA_CA_CERTS",
}

// systemBundles are the locations of the root certificates on Linux distributions and macOS.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// buildEnvironment writes the trust files to directory, and returns the variables to add.
func buildEnvironment(endpoint Endpoint, directory string) ([]string, error) {
	bundlePath, trustStorePath := filepath.Join(directory, "roots.pem"), filepath.Join(directory, "roots.p12")
	if err := writeRoots(collectRoots(endpoint.CA.Certificate().Leaf), bundlePath, trustStorePath); err != nil {
		return nil, err
	}
	variables := []string{"REPRISE_URL=http://" + endpoint.URL.Host}
	for _, name := range trustVariables {
		variables = append(variables, name+"="+bundlePath)
	}
	// Later options take precedence, and the JVM accepts quotes around a path with spaces.
	javaOptions := os.Getenv("JAVA_TOOL_OPTIONS") + ` -Djavax.net.ssl.trustStore="` + trustStorePath + `" -Djavax.net.ssl.trustStoreType=PKCS12`
	if endpoint.IsProxy {
		for _, name := range proxyVariables {
			variables = append(variables, name+"="+endpoint.URL.String(), strings.ToUpper(name)+"="+endpoint.URL.String())
		}
		// The empty lists remove the exceptions, which usually include loopback.
		variables = append(variables, "no_proxy=", "NO_PROXY=", "NODE_USE_ENV_PROXY=1")
		javaOptions += fmt.Sprintf(" -Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s -Dhttp.nonProxyHosts=",
			endpoint.URL.Hostname(), endpoint.URL.Port())
	}
	variables = append(variables, "JAVA_TOOL_OPTIONS="+strings.TrimSpace(javaOptions))
	if runtime.GOOS != "windows" {
		return variables, nil
	}
	return append(variables, "CURL_HOME="+directory), writeCurlConfig(directory, bundlePath)
}

// collectRoots returns the CA and the certificates that the command would trust anyway, which it needs
// for pass-through hosts.
func collectRoots(ca *x509.Certificate) []*x509.Certificate {
	paths := slices.Clone(systemBundles)
	for _, name := range trustVariables {
		paths = append(paths, os.Getenv(name))
	}
	roots, isListed := []*x509.Certificate{ca}, map[string]bool{string(ca.Raw): true}
	for _, path := range paths {
		data, _ := os.ReadFile(path) // most of these do not exist
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if isListed[string(block.Bytes)] {
				continue
			}
			isListed[string(block.Bytes)] = true
			if root, err := x509.ParseCertificate(block.Bytes); err == nil {
				roots = append(roots, root)
			}
		}
	}
	return roots
}

// writeRoots writes a PEM bundle, and a PKCS #12 trust store for Java.
func writeRoots(roots []*x509.Certificate, bundlePath, trustStorePath string) error {
	var bundle []byte
	var entries []pkcs12.TrustStoreEntry
	for i, root := range roots {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw})...)
		entries = append(entries, pkcs12.TrustStoreEntry{Cert: root, FriendlyName: fmt.Sprint("root-", i)}) // Java keeps one for each name
	}
	trustStore, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	return errors.Join(err, os.WriteFile(bundlePath, bundle, 0o600), os.WriteFile(trustStorePath, trustStore, 0o600))
}

// writeCurlConfig configures curl with Schannel, which ignores CURL_CA_BUNDLE and rejects a certificate
// that names no revocation list. The file includes the user's own, which it hides.
func writeCurlConfig(directory, bundlePath string) error {
	config, _ := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("CURL_HOME"), os.Getenv("USERPROFILE")), ".curlrc")) // it is optional
	config = fmt.Appendf(config, "\nssl-no-revoke\ncacert = \"%s\"\n", filepath.ToSlash(bundlePath))
	return os.WriteFile(filepath.Join(directory, ".curlrc"), config, 0o600)
}
