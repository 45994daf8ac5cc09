package proxy

import (
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
)

var setupPage = template.Must(template.New("").Parse(`<!doctype html>
<meta charset="utf-8"><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<title>Reprise proxy</title>
<body style="font: 1rem/1.5 system-ui; max-width: 36rem; margin: 2rem auto; padding: 0 1rem">
<h1>Reprise proxy</h1>
<ol>
<li>Set this device's HTTP and HTTPS proxy to <code>{{.}}</code>, or its automatic configuration to
<a href="/proxy.pac">http://{{.}}/proxy.pac</a>.
<li>For HTTPS, install and trust the certificate: <a href="/ca.crt">ca.crt</a> for phones and Windows,
<a href="/ca.pem">ca.pem</a> for Firefox and command-line tools.
</ol>
<p>On iOS, also switch it on under Settings, General, About, Certificate Trust Settings.
Remove the certificate when you have finished testing.
`))

// serveSetupPage responds to requests for the proxy's own address with what a device needs to use
// it.
func (p *Proxy) serveSetupPage(w http.ResponseWriter, r *http.Request) {
	// The local address of this connection is known to be reachable by the client.
	c := getRoutedRequest(r)
	address := c.conn.LocalAddr().String()
	var err error
	switch c.request.Path() {
	case "/":
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		err = setupPage.Execute(w, address)
	case "/ca.pem":
		w.Header().Set("Content-Type", "application/x-pem-file")
		_, err = w.Write(p.options.CA.PEM())
	case "/ca.crt":
		w.Header().Set("Content-Type", "application/x-x509-ca-cert")
		_, err = w.Write(p.options.CA.Certificate().Certificate[0])
	case "/proxy.pac":
		w.Header().Set("Content-Type", "application/x-ns-proxy-autoconfig")
		rule, _ := json.Marshal("PROXY " + address)
		_, err = fmt.Fprintf(w, "function FindProxyForURL(url, host) { return %s; }\n", rule)
	default:
		http.Error(w, "reprise: this is a proxy, so set it as one; to use it as the server, record with --reverse", http.StatusNotFound)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
