package har

import (
	"fmt"
	"strings"

	"github.com/reprise/reprise/session"
)

// An Archive is the content of a HAR file other than its exchanges.
type Archive struct {
	Creator string // the tool's name and version
	Marks   []session.Mark
	Notes   []string // of a session that Reprise exported

	missingRequestBodies, missingResponseBodies  findings
	missingResources                             findings // images, fonts and styles
	nonHTTPEntries, invalidEntries, ignoredParts findings
	cachedResponses                              findings

	isFromBrowser, hasWrites, hasCredentials bool
}

// findings counts the occurrences of one problem and keeps the first few descriptions.
type findings struct {
	count    int
	examples []string
}

func (f *findings) add(example string) {
	const maxExamples = 3
	if f.count++; f.count <= maxExamples {
		f.examples = append(f.examples, example)
	} else if f.count == maxExamples+1 {
		f.examples = append(f.examples, "…")
	}
}

func (f *findings) addExchange(x *session.Exchange) {
	f.add(fmt.Sprintf("%s %.80s", x.Request.Method, x.Request.Path()))
}

// Warnings describes what the file lacks and what was skipped or changed, with the effect on a replay.
func (a *Archive) Warnings() (warnings []string) {
	addWarning := func(f findings, subject, effect string) {
		if f.examples != nil {
			warnings = append(warnings, fmt.Sprintf("%s: %d (%s). %s", subject, f.count, strings.Join(f.examples, ", "), effect))
		} else if f.count > 0 {
			warnings = append(warnings, fmt.Sprintf("%s: %d. %s", subject, f.count, effect))
		}
	}
	addWarning(a.invalidEntries, "Invalid entries", "They are skipped.")
	addWarning(a.ignoredParts, "Invalid parts of entries", "The rest of each entry is imported.")
	addWarning(a.missingRequestBodies, "Request bodies or uploads that the HAR lacks", "A replay sends those requests without them.")
	addWarning(a.missingResponseBodies, "Response bodies that the HAR lacks", "A replay cannot validate them or extract "+
		"an id or token from them. Recording with Reprise avoids that.")
	addWarning(a.missingResources, "Images, fonts and styles that the HAR lacks", "A mock cannot serve them.")
	addWarning(a.cachedResponses, "Responses with status 304 and a cached body", "They are imported as 200 responses to unconditional requests.")
	if a.isFromBrowser && a.hasWrites && !a.hasCredentials {
		warnings = append(warnings, "The HAR has no cookies and no Authorization, which browsers omit unless you export \"with sensitive data\". "+
			"A replay works only if it begins with a login that sets a cookie.")
	}
	addWarning(a.nonHTTPEntries, "Entries that are not HTTP requests, such as data: URLs and tunnels", "They are skipped.")
	return warnings
}
