// Package junit writes the XML report that CI systems read.
package junit

import (
	"encoding/xml"
	"io"
)

// A Suite is one run.
type Suite struct {
	Name    string  `xml:"name,attr"`
	Seconds float64 `xml:"time,attr"`
	Cases   []Case  `xml:"testcase"`
}

// A Case passed unless Failure or Skipped is set.
type Case struct {
	Name    string  `xml:"name,attr"`
	Class   string  `xml:"classname,attr"`
	Seconds float64 `xml:"time,attr"`
	Failure *Remark `xml:"failure"`
	Skipped *Remark `xml:"skipped"`
}

// A Remark is the reason why a case failed or was skipped.
type Remark struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

type counts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Skipped  int `xml:"skipped,attr"`
}

// Write writes a report of the one suite.
func (s Suite) Write(w io.Writer) error { return Write(w, s) }

// Write writes one report of several suites.
func Write(w io.Writer, suites ...Suite) error {
	type countedSuite struct {
		counts
		Suite
	}
	var root struct {
		XMLName xml.Name `xml:"testsuites"`
		counts
		Suites []countedSuite `xml:"testsuite"`
	}
	for _, s := range suites {
		n := counts{Tests: len(s.Cases)}
		for _, c := range s.Cases {
			if c.Failure != nil {
				n.Failures++
			} else if c.Skipped != nil {
				n.Skipped++
			}
		}
		root.Suites = append(root.Suites, countedSuite{n, s})
		root.counts = counts{root.Tests + n.Tests, root.Failures + n.Failures, root.Skipped + n.Skipped}
	}
	text, err := xml.MarshalIndent(root, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}
