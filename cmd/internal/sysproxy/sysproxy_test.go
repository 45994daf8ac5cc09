package sysproxy

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"
)

// settings is the state of a fake system, whose run method imitates the three tools.
type settings map[string]string

func (s settings) run(_ string, args ...string) (out string, err error) {
	switch verb := args[0]; verb {
	case "get":
		return s[args[1]+" "+args[2]] + "\n", nil
	case "set":
		s[args[1]+" "+args[2]] = args[3]
	case "query":
		for name, value := range s {
			out += fmt.Sprintf("    %s    %s\r\n", name, value)
		}
	case "add":
		s[args[3]] = args[5] + "    " + args[7]
	case "delete":
		delete(s, args[3])
	case "-listallnetworkservices":
		return "An asterisk (*) denotes that a network service is disabled.\n*Bluetooth PAN\nWi Fi\n", nil
	case "-getautoproxyurl":
		return "URL: http://corp.test/pac\nEnabled: " + s["autoproxy"], nil
	case "-getwebproxy", "-getsecurewebproxy":
		server, port, _ := strings.Cut(s[verb[4:]+" at"], ":")
		return fmt.Sprintf("Enabled: %s\nServer: %s\nPort: %s\n", s[verb[4:]], server, port), nil
	case "-setwebproxy", "-setsecurewebproxy":
		s[verb[4:]], s[verb[4:]+" at"] = "Yes", args[2]+":"+args[3]
	default:
		s[strings.TrimSuffix(verb[4:], "state")] = map[string]string{"on": "Yes", "off": "No"}[args[2]]
	}
	return out, nil
}

const gnome = "org.gnome.system.proxy"

var systems = map[string]struct{ before, during settings }{
	"linux": {
		settings{
			gnome + " mode": "'auto'", gnome + " ignore-hosts": "['localhost']", gnome + ".http host": "''",
			gnome + ".http port": "8080", gnome + ".https host": "'corp.test'", gnome + ".https port": "0",
		},
		settings{gnome + " mode": "'manual'", gnome + ".https host": "'127.0.0.1'", gnome + ".https port": "9000"},
	},
	"windows": {
		settings{"ProxyEnable": "REG_DWORD    0x0", "AutoConfigURL": "REG_SZ    http://corp.test/a b.pac"},
		settings{"ProxyEnable": "REG_DWORD    0x1", "ProxyServer": "REG_SZ    127.0.0.1:9000", "AutoConfigURL": ""},
	},
	"darwin": {
		settings{"webproxy": "Yes", "webproxy at": "corp.test:3128", "securewebproxy": "No", "securewebproxy at": ":0", "autoproxy": "Yes"},
		settings{"securewebproxy": "Yes", "securewebproxy at": "127.0.0.1:9000", "autoproxy": "No"},
	},
}

func newFakeMachine(t *testing.T, system string) (machine, settings) {
	t.Helper()
	s := maps.Clone(systems[system].before)
	return machine{getDesktop(system), t.TempDir(), s.run, func() (func(), error) { return func() {}, nil }}, s
}

func TestSetAndRestore(t *testing.T) {
	for system, expected := range systems {
		m, s := newFakeMachine(t, system)
		restore, err := m.setProxy(":9000", nil)
		if err != nil {
			t.Fatal(err)
		}
		if restored, err := m.restoreAbandoned(time.Nanosecond); restored || err != nil {
			t.Errorf("%s: restored while the recorder was running: %v", system, err)
		}
		for name, value := range expected.during {
			if s[name] != value {
				t.Errorf("%s: %s is %q", system, name, s[name])
			}
		}
		if err := restore(); err != nil || !maps.Equal(s, expected.before) {
			t.Errorf("%s: %v, %q", system, err, s)
		}
	}
}

func TestRestoreAfterACrash(t *testing.T) {
	m, s := newFakeMachine(t, "linux")
	journal, err := m.openJournal(0)
	if err == nil {
		_, err = m.journalScopes(journal, "127.0.0.1", "9000")
	}
	s[gnome+" mode"] = "'manual'"
	if err := errors.Join(err, journal.Close()); err != nil {
		t.Fatal(err)
	}
	for _, expected := range []bool{true, false} {
		if restored, err := m.restoreAbandoned(time.Second); restored != expected || err != nil || !maps.Equal(s, systems["linux"].before) {
			t.Errorf("restored %v, %v: %q", restored, err, s)
		}
	}
}

func TestPartialChangeIsUndone(t *testing.T) {
	m, s := newFakeMachine(t, "linux")
	m.run = func(tool string, args ...string) (string, error) {
		if args[len(args)-1] == "'manual'" {
			return "", errors.New("locked by policy")
		}
		return s.run(tool, args...)
	}
	if _, err := m.setProxy("127.0.0.1:9000", nil); err == nil || !maps.Equal(s, systems["linux"].before) {
		t.Errorf("%v: %q", err, s)
	}
}

func TestIgnoredWriteIsAnError(t *testing.T) {
	for system, tool := range map[string]string{"linux": "gsettings", "windows": "reg", "darwin": "networksetup"} {
		m, s := newFakeMachine(t, system)
		m.run = func(tool string, args ...string) (string, error) { return maps.Clone(s).run(tool, args...) }
		if _, err := m.setProxy("127.0.0.1:9000", nil); err == nil || !strings.Contains(err.Error(), tool+" did not store") {
			t.Errorf("%s: %v", system, err)
		}
	}
}

func TestFailingMacServiceDoesNotAbortTheOthers(t *testing.T) {
	m, s := newFakeMachine(t, "darwin")
	managed := maps.Clone(s)
	m.run = func(tool string, args ...string) (string, error) {
		switch {
		case len(args) == 1:
			return "An asterisk (*) denotes that a network service is disabled.\nVPN\nWi Fi\n", nil
		case args[1] != "VPN":
			return s.run(tool, args...)
		case strings.HasPrefix(args[0], "-set"):
			return "", errors.New("command requires admin privileges")
		}
		return managed.run(tool, args...)
	}
	var warning string
	restore, err := m.setProxy("127.0.0.1:9000", func(text string) { warning = text })
	if err != nil || s["webproxy at"] != "127.0.0.1:9000" || !strings.Contains(warning, "VPN") || !strings.Contains(warning, "administrator") {
		t.Fatalf("%v; warning %q; settings %q", err, warning, s)
	}
	if err := restore(); err != nil || !maps.Equal(s, systems["darwin"].before) {
		t.Errorf("%v: %q", err, s)
	}
}
