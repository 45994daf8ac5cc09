package ui

import "regexp"

// controlByFlag maps the command-line flags that messages of lower packages name to the page's controls.
var controlByFlag = map[string]string{
	"--allow-remote": "the source “Phone”",
	"--browser":      "the source “Ready browser”",
	"--credentials":  "“User and password”",
	"--duration":     "“Seconds”",
	"--include":      "“Record only these hosts”",
	"--insecure":     "“Accept any certificate”",
	"--iterations":   "“Iterations”",
	"--keep-going":   "“Continue after a failure”",
	"--listen":       "“Listen on”",
	"--ramp":         "“Ramp-up”",
	"--rate":         "“Starts per second”",
	"--reverse":      "the source “No proxy setting”",
	"--static":       "“Images and scripts”",
	"--target":       "“Server”",
	"--think":        "“Think time”",
	"--threshold":    "“Thresholds”",
	"--users":        "“Users”",
}

var flagPattern = regexp.MustCompile(`\B--[a-z][a-z-]*\b`)

// pageRemedies replace the remedies that name a command, or a flag for which the page has no control.
var pageRemedies = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`name its CA with --upstream-ca(, or [a-z ]*--insecure)?`), "tick “Accept any certificate”"},
	{regexp.MustCompile(`(add|pass) --target (\S+://\S+)`), "enter $2 as “Server”"},
	{regexp.MustCompile(`with --target (\S+://[^\s,]+)`), "by entering $1 as “Server”"},
	{regexp.MustCompile(`--credentials [A-Z:]+`), "--credentials"},
	{regexp.MustCompile(`correct the file, or pass --no-baseline`), "correct or delete the file"},
	{regexp.MustCompile(`pass --no-baseline, or learn it again: reprise baseline .*`), "press “Accept the changes” under Maintain"},
	{regexp.MustCompile(`run: reprise update .*`), "press “Update the scenario” under Maintain"},
	{regexp.MustCompile(`pass --plugin, or .*reprise codecs apply.*`), "start the workbench with that plug-in"},
	{regexp.MustCompile(`pass (its schema with )?--proto\b( or --reflect)?`), "start the workbench with that schema"},
	{regexp.MustCompile(`, or divide the test with --shard|; increase --grace to wait for them`), ""},
	{regexp.MustCompile(`; --no-actions records the traffic without the DevTools protocol`), "; the source “Other program” needs no DevTools protocol"},
	{regexp.MustCompile(`allow it with --listen-anywhere`), "the workbench listens on loopback only"},
	{regexp.MustCompile(`; set --framing to override`), ""},
	{regexp.MustCompile(`run 'reprise ca trust', or give it the file that 'reprise ca path' prints`), "“Set-up help” has the certificate and the steps"},
	{regexp.MustCompile(`use --pass-through`), "it cannot be recorded"},
	{regexp.MustCompile(`record it with 'reprise record NAME --browser URL'`), "record it with the source “Ready browser”"},
	{regexp.MustCompile(`'reprise show[^']*' (lists|prints)`), "the Traffic tab lists"},
	{regexp.MustCompile(`reprise script shows`), "the Values tab shows"},
	{regexp.MustCompile(`'reprise script NAME' generates a scenario from a recording`), "delete it, and the next edit generates the scenario"},
	{regexp.MustCompile(`'reprise recover .*' copies`), "“Recover” copies"},
	{regexp.MustCompile(`create one with 'reprise import .*'`), "to convert a HAR file, press “Import”"},
}

// nameControls replaces the commands and flags in a message with the page's controls.
func nameControls(message string) string {
	for _, remedy := range pageRemedies {
		message = remedy.pattern.ReplaceAllString(message, remedy.replacement)
	}
	return flagPattern.ReplaceAllStringFunc(message, func(flag string) string {
		if control, exists := controlByFlag[flag]; exists {
			return control
		}
		return flag
	})
}
