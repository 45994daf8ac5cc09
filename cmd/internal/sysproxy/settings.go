package sysproxy

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"strings"

	"github.com/reprise/reprise/internal/program"
)

// A scope is a group of settings that only work together: a macOS network service, or all the settings
// of another system. Each command is the argument list of one call of the system's tool.
type scope struct {
	name         string
	setCommands  [][]string
	undoCommands [][]string // restore the values that were read
	isApplied    bool       // the values that were read already select the proxy
	err          error      // why the scope cannot be changed
}

// A desktop is a system's way of storing its proxy settings.
type desktop struct {
	tool       string
	remedy     string // for settings that were not stored
	readScopes func(run program.Runner, host, port string) ([]scope, error)
}

func getDesktop(system string) desktop {
	switch system {
	case "darwin":
		return desktop{"networksetup", "it may need administrator rights, so use an administrator's account, or use --browser", readMacScopes}
	case "windows":
		return desktop{"reg", "a group policy may control these settings, so use --browser", readWindowsScopes}
	}
	return desktop{"gsettings", "it needs the desktop's session bus, so run Reprise in the desktop session without sudo or SSH, or use --browser", readGNOMEScopes}
}

var errUnsupportedDesktop = errors.New("this desktop does not use GNOME's proxy settings; set the proxy in its own settings, or use --browser")

func readGNOMEScopes(run program.Runner, host, port string) ([]scope, error) {
	const schema = "org.gnome.system.proxy"
	s := scope{name: schema, isApplied: true}
	for _, setting := range []struct{ schema, key, value string }{
		{schema + ".http", "host", "'" + host + "'"}, {schema + ".http", "port", port},
		{schema + ".https", "host", "'" + host + "'"}, {schema + ".https", "port", port},
		{schema, "ignore-hosts", "@as []"}, {schema, "mode", "'manual'"},
	} {
		current, err := run("gsettings", "get", setting.schema, setting.key)
		if errors.Is(err, exec.ErrNotFound) {
			return nil, errUnsupportedDesktop
		} else if err != nil {
			return nil, err
		}
		current = strings.TrimSpace(current)
		s.setCommands = append(s.setCommands, []string{"set", setting.schema, setting.key, setting.value})
		s.undoCommands = append(s.undoCommands, []string{"set", setting.schema, setting.key, current})
		s.isApplied = s.isApplied && current == setting.value
	}
	return []scope{s}, nil
}

func readWindowsScopes(run program.Runner, host, port string) ([]scope, error) {
	const key = `HKCU\Software\Microsoft\Windows\CurrentVersion\Internet Settings`
	listing, err := run("reg", "query", key)
	if err != nil {
		return nil, err
	}
	type registryValue struct{ name, kind, data string } // without a kind, the value is absent
	newCommand := func(v registryValue) []string {
		if v.kind == "" {
			return []string{"delete", key, "/v", v.name, "/f"}
		}
		return []string{"add", key, "/v", v.name, "/t", v.kind, "/d", v.data, "/f"}
	}
	s := scope{name: "Internet Settings", isApplied: true}
	for _, desired := range []registryValue{
		{"ProxyServer", "REG_SZ", net.JoinHostPort(host, port)}, {"ProxyOverride", "REG_SZ", "<-loopback>"},
		{name: "AutoConfigURL"}, {"ProxyEnable", "REG_DWORD", "0x1"},
	} {
		current := registryValue{name: desired.name}
		if match := regexp.MustCompile(`(?mi)^ +` + desired.name + ` +(REG_\w+) *([^\r\n]*)`).FindStringSubmatch(listing); match != nil {
			current.kind, current.data = match[1], match[2]
		}
		if current != desired {
			s.setCommands, s.undoCommands = append(s.setCommands, newCommand(desired)), append(s.undoCommands, newCommand(current))
			s.isApplied = false
		}
	}
	return []scope{s}, nil
}

func readMacScopes(run program.Runner, host, port string) (scopes []scope, err error) {
	listing, err := run("networksetup", "-listallnetworkservices")
	if err != nil {
		return nil, err
	}
	// The first line explains the asterisk that marks a disabled service.
	for _, service := range strings.Split(strings.TrimSpace(listing), "\n")[1:] {
		if !strings.HasPrefix(service, "*") {
			scopes = append(scopes, readMacService(run, service, host, port))
		}
	}
	if len(scopes) == 0 {
		return nil, errors.New("no network service is enabled")
	}
	return scopes, nil
}

func readMacService(run program.Runner, service, host, port string) scope {
	s := scope{name: service, isApplied: true}
	for _, kind := range []string{"webproxy", "securewebproxy"} {
		current, err := readMacSettings(run, "-get"+kind, service)
		if current["Authenticated Proxy Enabled"] == "1" {
			err = errors.New("its proxy has a password, which could not be restored")
		}
		if err != nil {
			return scope{name: service, err: err}
		}
		s.setCommands = append(s.setCommands, []string{"-set" + kind, service, host, port})
		s.undoCommands = append(s.undoCommands, []string{"-set" + kind, service, current["Server"], current["Port"]})
		if current["Enabled"] != "Yes" {
			s.undoCommands = append(s.undoCommands, []string{"-set" + kind + "state", service, "off"})
		}
		s.isApplied = s.isApplied && current["Enabled"] == "Yes" && current["Server"] == host && current["Port"] == port
	}
	autoConfig, err := readMacSettings(run, "-getautoproxyurl", service)
	if err != nil {
		return scope{name: service, err: err}
	}
	if autoConfig["Enabled"] == "Yes" {
		s.setCommands = append(s.setCommands, []string{"-setautoproxystate", service, "off"})
		s.undoCommands = append(s.undoCommands, []string{"-setautoproxystate", service, "on"})
		s.isApplied = false
	}
	return s
}

func readMacSettings(run program.Runner, args ...string) (map[string]string, error) {
	output, err := run("networksetup", args...)
	settings := map[string]string{}
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(line, ":")
		settings[name] = strings.TrimSpace(value)
	}
	if _, ok := settings["Enabled"]; !ok && err == nil { // the tool may print an error and exit with 0
		err = fmt.Errorf("networksetup %s printed %q", args[0], strings.TrimSpace(output))
	}
	return settings, err
}
