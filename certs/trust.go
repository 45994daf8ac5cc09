package certs

import (
	"bytes"
	"cmp"
	"crypto/sha1" // macOS and Windows identify certificates by this hash
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/program"
)

// A TrustEnvironment is a system whose trust stores can be found and changed.
type TrustEnvironment struct {
	OS          string // as runtime.GOOS
	Root        string // of the file system
	Home        string // the user's home directory
	DataHome    string // $XDG_DATA_HOME, if it is set
	ConfigHome  string // $XDG_CONFIG_HOME, if it is set
	Sudo        bool   // changing the system's store needs sudo
	HasChromium bool   // a browser that reads Chromium's NSS database is installed
	Run         func(name string, args ...string) (string, error)
}

// DetectTrustEnvironment returns the machine on which the program runs.
func DetectTrustEnvironment() (TrustEnvironment, error) {
	home, err := os.UserHomeDir()
	hasChromium := slices.ContainsFunc([]string{"chromium", "chromium-browser", "google-chrome", "microsoft-edge", "brave-browser"}, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
	return TrustEnvironment{
		OS: runtime.GOOS, Root: "/", Home: home, DataHome: os.Getenv("XDG_DATA_HOME"), ConfigHome: os.Getenv("XDG_CONFIG_HOME"),
		Sudo: os.Geteuid() > 0, HasChromium: hasChromium, Run: program.Run,
	}, err
}

// A trustStore is one set of trusted certificates.
type trustStore struct {
	name        string
	add, remove func() error
	containsCA  func() bool
}

// Trust adds the CA to every trust store of m: the system's or the user's, and the NSS databases of
// Chromium and Firefox. It returns the names of the stores that were verified to contain the CA, even
// if others failed.
func (ca *CA) Trust(m TrustEnvironment) (storeNames []string, err error) { return ca.setTrust(m, true) }

// Untrust reverses [CA.Trust], and returns the names of the stores that no longer contain the CA.
func (ca *CA) Untrust(m TrustEnvironment) (storeNames []string, err error) {
	return ca.setTrust(m, false)
}

func (ca *CA) setTrust(m TrustEnvironment, isTrusted bool) (storeNames []string, err error) {
	var stores []trustStore
	switch m.OS {
	case "darwin":
		profiles := findNSSDatabases(m.Home, "Library/Application Support/Firefox/Profiles/*")
		stores = append(ca.newNSSStores(m, "Firefox", profiles), ca.newKeychainStore(m))
	case "windows":
		stores = []trustStore{ca.newWindowsStore(m)} // which Firefox reads too
	default:
		stores = append(ca.findLinuxBrowserStores(m, isTrusted), ca.findLinuxSystemStores(m)...)
	}
	if len(stores) == 0 {
		return nil, fmt.Errorf("found no trust store on this system; import %s manually", ca.path)
	}
	for _, store := range stores {
		if storeErr := store.setTrust(isTrusted); storeErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", store.name, storeErr))
		} else {
			storeNames = append(storeNames, store.name)
		}
	}
	return storeNames, err
}

// setTrust reads the store back, because a tool can exit with 0 without changing it.
func (s trustStore) setTrust(isTrusted bool) error {
	change, problem := s.add, "the command succeeded, but the store does not contain the certificate; import it manually"
	if !isTrusted {
		change, problem = s.remove, "the command succeeded, but the store still contains the certificate; remove it manually"
	}
	if err := change(); err != nil {
		return err
	}
	if s.containsCA() != isTrusted {
		return errors.New(problem)
	}
	return nil
}

func (m TrustEnvironment) runCommand(name string, args ...string) error {
	_, err := m.Run(name, args...)
	return err
}

func (m TrustEnvironment) runAsRoot(command ...string) error {
	if m.Sudo {
		return m.runCommand("sudo", command...)
	}
	return m.runCommand(command[0], command[1:]...)
}

func (ca *CA) getThumbprint() string {
	return fmt.Sprintf("%X", sha1.Sum(ca.pair.Leaf.Raw)) // only an identifier, so SHA-1 suffices
}

func (ca *CA) newKeychainStore(m TrustEnvironment) trustStore {
	keychain := filepath.Join(m.Home, "Library", "Keychains", "login.keychain-db")
	return trustStore{
		name: "the login keychain",
		add: func() error {
			return m.runCommand("security", "add-trusted-cert", "-r", "trustRoot", "-p", "ssl", "-k", keychain, ca.path)
		},
		remove: func() error {
			listing, err := m.Run("security", "find-certificate", "-a", "-Z", keychain)
			if err != nil || !strings.Contains(listing, ca.getThumbprint()) {
				return err
			}
			return m.runCommand("security", "delete-certificate", "-t", "-Z", ca.getThumbprint(), keychain)
		},
		containsCA: func() bool {
			listing, _ := m.Run("security", "dump-trust-settings") // it fails if there are none
			return strings.Contains(listing, ca.pair.Leaf.Subject.CommonName)
		},
	}
}

func (ca *CA) newWindowsStore(m TrustEnvironment) trustStore {
	return trustStore{
		name:       "the user's root certificates",
		add:        func() error { return m.runCommand("certutil", "-user", "-addstore", "Root", ca.path) },
		remove:     func() error { return m.runCommand("certutil", "-user", "-delstore", "Root", ca.getThumbprint()) },
		containsCA: func() bool { return m.runCommand("certutil", "-user", "-store", "Root", ca.getThumbprint()) == nil },
	}
}

// linuxSystemStores are the directories in which distributions accept local CAs, each with the command
// that regenerates the bundle that programs read.
var linuxSystemStores = []struct {
	directory, bundle string
	refreshCommand    []string
}{
	{"etc/pki/ca-trust/source/anchors", "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", []string{"update-ca-trust", "extract"}},      // Fedora
	{"usr/local/share/ca-certificates", "etc/ssl/certs/ca-certificates.crt", []string{"update-ca-certificates"}},                         // Debian, Alpine
	{"etc/ca-certificates/trust-source/anchors", "etc/ca-certificates/extracted/tls-ca-bundle.pem", []string{"trust", "extract-compat"}}, // Arch
	{"etc/pki/trust/anchors", "var/lib/ca-certificates/ca-bundle.pem", []string{"update-ca-certificates"}},                               // SUSE
}

func (ca *CA) findLinuxSystemStores(m TrustEnvironment) []trustStore {
	for _, layout := range linuxSystemStores {
		directory := filepath.Join(m.Root, layout.directory)
		if !fileExists(directory) {
			continue
		}
		file := filepath.Join(directory, "reprise-"+strings.ToLower(ca.getThumbprint()[:12])+".crt")
		runAndRefresh := func(command ...string) error {
			if err := m.runAsRoot(command...); err != nil {
				return err
			}
			return m.runAsRoot(layout.refreshCommand...)
		}
		return []trustStore{{
			name: directory,
			add:  func() error { return runAndRefresh("install", "-m", "0644", ca.path, file) },
			remove: func() error {
				if !fileExists(file) {
					return nil
				}
				return runAndRefresh("rm", file)
			},
			containsCA: func() bool {
				bundle, _ := os.ReadFile(filepath.Join(m.Root, layout.bundle)) // a missing bundle contains nothing
				return bytes.Contains(bundle, bytes.TrimSpace(ca.PEM()))
			},
		}}
	}
	return nil
}

// findLinuxBrowserStores returns the NSS databases, since browsers on Linux ignore the system's store.
func (ca *CA) findLinuxBrowserStores(m TrustEnvironment, createsMissing bool) []trustStore {
	dataHome, configHome := cmp.Or(m.DataHome, filepath.Join(m.Home, ".local/share")), cmp.Or(m.ConfigHome, filepath.Join(m.Home, ".config"))
	chromium := append(findNSSDatabases(m.Home, ".pki/nssdb"), findNSSDatabases(dataHome, "pki/nssdb")...)
	if len(chromium) == 0 && m.HasChromium && createsMissing {
		chromium = []string{filepath.Join(m.Home, ".pki/nssdb")} // every version uses this one if it exists
	}
	chromium = append(chromium, findNSSDatabases(m.Home,
		"snap/chromium/current/.pki/nssdb", "snap/chromium/current/.local/share/pki/nssdb", ".var/app/*/.pki/nssdb", ".var/app/*/data/pki/nssdb")...)
	firefox := append(findNSSDatabases(configHome, "mozilla/firefox/*"), findNSSDatabases(m.Home,
		".mozilla/firefox/*", "snap/firefox/common/.mozilla/firefox/*", ".var/app/org.mozilla.firefox/.mozilla/firefox/*")...)
	return append(ca.newNSSStores(m, "Chromium", chromium), ca.newNSSStores(m, "Firefox", firefox)...)
}

const nssDatabaseFile = "cert9.db"

// findNSSDatabases returns the directories below root that match a pattern and contain a database.
func findNSSDatabases(root string, patterns ...string) (directories []string) {
	for _, pattern := range patterns {
		files, _ := fs.Glob(os.DirFS(root), pattern+"/"+nssDatabaseFile) // the patterns are well-formed
		for _, file := range files {
			directories = append(directories, filepath.Join(root, filepath.Dir(file)))
		}
	}
	return directories
}

func (ca *CA) newNSSStores(m TrustEnvironment, browser string, directories []string) (stores []trustStore) {
	nickname := ca.pair.Leaf.Subject.CommonName
	for _, directory := range directories {
		runCertutil := func(args ...string) (string, error) {
			output, err := m.Run("certutil", append([]string{"-d", "sql:" + directory}, args...)...)
			if errors.Is(err, exec.ErrNotFound) {
				err = errors.New("certutil is required; install the package libnss3-tools, nss-tools or nss")
			}
			return output, err
		}
		stores = append(stores, trustStore{
			name: browser + "'s database " + directory,
			add: func() (err error) {
				if !fileExists(filepath.Join(directory, nssDatabaseFile)) {
					if err = os.MkdirAll(directory, 0o700); err == nil {
						_, err = runCertutil("-N", "--empty-password")
					}
				}
				if err == nil {
					_, err = runCertutil("-A", "-t", "C,,", "-n", nickname, "-i", ca.path)
				}
				return err
			},
			remove: func() error {
				listing, err := runCertutil("-L")
				if strings.Contains(listing, nickname) {
					_, err = runCertutil("-D", "-n", nickname)
				}
				return err
			},
			containsCA: func() bool {
				_, err := runCertutil("-L", "-n", nickname)
				return err == nil
			},
		})
	}
	return stores
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
