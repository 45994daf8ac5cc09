package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"strings"
)

// buildOrderJSON returns a kilobyte of JSON that contains an id of 32 characters.
func buildOrderJSON(id string) string {
	var items []string
	for i := range 8 {
		items = append(items, fmt.Sprintf(`{"sku":"SKU-%04d","title":"Article number %d","quantity":%d,"price":%d.95,"gift":false,"tags":["new"]}`, 1000+i, i, i+1, 10+i))
	}
	return `{"id":"` + id + `","state":"OPEN","created":"2026-01-02T15:04:05Z","customer":{"name":"A. Customer","email":"customer@shop.test","city":"Springfield"},"items":[` +
		strings.Join(items, ",") + `],"total":525.2}`
}

// An nginx responds to every path with a kilobyte of JSON, which below /distinct/ differs each time.
type nginx struct {
	*process
	plain, secure string // addresses
	secureHTTP1   string // offers no HTTP/2
}

func (r *harness) startNginx(on core) (*nginx, error) {
	leaf, err := r.ca.Leaf("127.0.0.1")
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(leaf.PrivateKey)
	if err != nil {
		return nil, err
	}
	identity := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	n := &nginx{plain: findFreeAddress(), secure: findFreeAddress(), secureHTTP1: findFreeAddress()}
	config := fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; error_log stderr;
events { worker_connections 16384; }
http {
	access_log off; keepalive_requests 1000000000; default_type application/json;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	server {
		listen %s backlog=4096; listen %s ssl; listen %s ssl http2;
		ssl_protocols TLSv1.2 TLSv1.3; ssl_certificate nginx.pem; ssl_certificate_key nginx.pem;
		location / { return 200 '%s'; }
		location /distinct/ { return 200 '%s'; }
	}
}`, n.plain, n.secureHTTP1, n.secure, buildOrderJSON(strings.Repeat("0", 32)), buildOrderJSON("$request_id"))
	for name, content := range map[string][]byte{"nginx.pem": identity, "nginx.conf": []byte(config)} {
		if err := os.WriteFile(r.getPath(name), content, 0o600); err != nil {
			return nil, err
		}
	}
	n.process, err = r.serve(on, n.secure, "nginx", "-e", "stderr", "-p", r.dir, "-c", r.getPath("nginx.conf"))
	return n, err
}
