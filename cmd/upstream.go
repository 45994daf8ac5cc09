package cmd

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/proxy"
)

// upstreamFlags are the flags of every command that connects to origins.
type upstreamFlags struct {
	authorities, certificates, direct []string
	proxy                             string
	insecure                          bool
}

func (f *upstreamFlags) register(c *cobra.Command) {
	flags := c.Flags()
	flags.StringArrayVar(&f.authorities, "upstream-ca", nil, "also trust the certificates in `FILE` when connecting to servers")
	flags.BoolVar(&f.insecure, "insecure", false, "accept any certificate from a server")
	flags.StringArrayVar(&f.certificates, "client-cert", nil, "present this PEM client certificate and key:  `[HOST=]FILE[,KEYFILE]`")
	flags.StringVar(&f.proxy, "upstream-proxy", "", "reach servers through the http, https or socks5 proxy at `URL` (or $REPRISE_UPSTREAM_PROXY)")
	flags.StringArrayVar(&f.direct, "direct", nil, "reach these `HOSTS` without the upstream proxy")
}

func (f *upstreamFlags) buildUpstream() (u proxy.Upstream, err error) {
	u.Insecure = f.insecure
	if address := cmp.Or(f.proxy, os.Getenv("REPRISE_UPSTREAM_PROXY")); address != "" {
		if u.Proxy, err = proxy.ParseProxy(address); err != nil {
			return u, err
		}
	}
	if u.Direct, err = proxy.ParseHosts(f.direct...); err != nil {
		return u, fmt.Errorf("--direct: %w", err)
	}
	for _, flag := range f.certificates {
		certificate, err := loadClientCertificate(flag)
		if err != nil {
			return u, fmt.Errorf("--client-cert %s: %w", flag, err)
		}
		u.Certificates = append(u.Certificates, certificate)
	}
	if len(f.authorities) > 0 {
		if u.Roots, err = loadRoots(f.authorities); err != nil {
			return u, fmt.Errorf("--upstream-ca: %w", err)
		}
	}
	return u, nil
}

func loadRoots(files []string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		// Windows exports DER by default, and its editors put a byte order mark before PEM.
		if der, err := x509.ParseCertificate(data); err == nil {
			roots.AddCert(der)
		} else if !roots.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(data), "\ufeff"))) {
			return nil, fmt.Errorf("%s contains no PEM or DER certificate", file)
		}
	}
	return roots, nil
}

func loadClientCertificate(flag string) (c proxy.ClientCertificate, err error) {
	if hosts, files, ok := strings.Cut(flag, "="); ok {
		if c.Hosts, err = proxy.ParseHosts(hosts); err != nil {
			return c, err
		}
		flag = files
	}
	certificate, key, _ := strings.Cut(flag, ",")
	if c.Certificate, err = tls.LoadX509KeyPair(certificate, cmp.Or(key, certificate)); err != nil && !os.IsNotExist(err) {
		err = fmt.Errorf("%w; it must be PEM with an unencrypted key, as 'openssl pkcs12 -nodes' writes", err)
	}
	return c, err
}
