package browser

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// Find returns the path of the executable that $REPRISE_BROWSER names, or else Chrome, Chromium or Edge.
func Find() (string, error) {
	if configured := os.Getenv("REPRISE_BROWSER"); configured != "" {
		path, err := exec.LookPath(configured)
		if err != nil {
			return "", fmt.Errorf("REPRISE_BROWSER: %w", err)
		}
		return path, nil
	}
	for _, candidate := range listCandidates(runtime.GOOS, os.Getenv) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", errors.New("found no Chrome, Chromium or Edge; install one, or set REPRISE_BROWSER to its executable")
}

func listCandidates(system string, getenv func(string) string) (paths []string) {
	switch system {
	case "darwin":
		for _, app := range []string{"Google Chrome", "Chromium", "Microsoft Edge"} {
			for _, root := range []string{"/", getenv("HOME")} {
				paths = append(paths, filepath.Join("/", root, "Applications", app+".app", "Contents", "MacOS", app))
			}
		}
	case "windows":
		for _, app := range []string{
			"Google/Chrome/Application/chrome.exe", "Chromium/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe",
		} {
			for _, variable := range []string{"ProgramFiles", "ProgramFiles(x86)", "LocalAppData"} {
				if root := getenv(variable); root != "" {
					paths = append(paths, filepath.Join(root, app))
				}
			}
		}
	}
	return append(paths, "google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "microsoft-edge", "microsoft-edge-stable")
}
