package reports

import (
	"encoding/xml"
	"fmt"
	"io"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Skipped    int             `xml:"skipped,attr"`
	Timestamp  string          `xml:"timestamp,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

// A junitCase has at most one outcome: Jenkins reads only the first, and lets skipped override it.
type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
}

// The body repeats the message, since GitLab shows only the body.
type junitOutcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Body    string `xml:",chardata"`
}

// JUnit writes a case for each step and for each audit rule of each scenario.
// Inconclusive is an error, never a skip, so that no CI server takes it for green.
func JUnit(w io.Writer, r *history.Result) error {
	seconds := func(s float64) string { return fmt.Sprintf("%.3f", s) }
	all := junitSuites{junitCounts: junitCounts{Name: printable.Line(r.Run.Suite), Time: seconds(r.Seconds)}}
	properties := []junitProperty{{"verdict", r.Verdict.String()}, {"signoff", string(r.SignOff)}}
	if r.Matching != "" {
		properties = append(properties, junitProperty{"matching", string(r.Matching)})
	}
	for _, assumption := range r.Assumptions {
		properties = append(properties, junitProperty{"assumes." + assumption.Code, assumption.Text})
	}
	for _, g := range testGroups(r) {
		suite := junitSuite{
			junitCounts: junitCounts{Name: g.name, Tests: len(g.cases), Time: seconds(g.seconds)},
			Timestamp:   r.Run.Started.UTC().Format("2006-01-02T15:04:05"), Properties: properties,
		}
		for _, c := range g.cases {
			out := junitCase{Name: c.name, Class: g.name, Time: seconds(c.seconds)}
			switch c.status {
			case history.StatusPassed:
			case history.StatusFailed:
				out.Failure, suite.Failures = &junitOutcome{c.message(), string(c.findings[0].Rule), c.body()}, suite.Failures+1
			case history.StatusNotRun, history.StatusWaived:
				out.Skipped, suite.Skipped = &junitOutcome{Message: c.message(), Body: c.body()}, suite.Skipped+1
			default:
				out.Error, suite.Errors = &junitOutcome{c.message(), "inconclusive", c.body()}, suite.Errors+1
			}
			suite.Cases = append(suite.Cases, out)
		}
		all.Tests, all.Failures, all.Errors = all.Tests+suite.Tests, all.Failures+suite.Failures, all.Errors+suite.Errors
		all.Suites = append(all.Suites, suite)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}
