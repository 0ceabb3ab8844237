package history

import "fmt"

// A Verdict is the conclusion about a run or a part of it. The zero value is
// Inconclusive, so that nothing passes by being forgotten.
type Verdict int

// The three verdicts.
const (
	Inconclusive Verdict = iota
	Pass
	Fail
)

// Worst returns the verdict that outranks: fail, then inconclusive, then pass.
func (v Verdict) Worst(o Verdict) Verdict {
	switch {
	case v == Fail || o == Fail:
		return Fail
	case v == Pass && o == Pass:
		return Pass
	}
	return Inconclusive
}

func (v Verdict) String() string {
	switch v {
	case Pass:
		return "pass"
	case Fail:
		return "fail"
	}
	return "inconclusive"
}

// MarshalText writes the verdict's name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads a verdict's name.
func (v *Verdict) UnmarshalText(text []byte) error {
	for _, known := range []Verdict{Inconclusive, Pass, Fail} {
		if known.String() == string(text) {
			*v = known
			return nil
		}
	}
	return fmt.Errorf("unknown verdict %q", text)
}

// A Rule is a promise that the system under test has to keep.
type Rule string

// The rules. Incomplete is not one that a system can break: it names the
// findings that say why something could not be checked.
const (
	MissingRow         Rule = "missing-row"
	ExtraRow           Rule = "extra-row"
	WrongActorType     Rule = "wrong-actor-type"
	WrongOwner         Rule = "wrong-owner"
	WrongKey           Rule = "wrong-key"
	MissingMetadata    Rule = "missing-metadata"
	WrongValue         Rule = "wrong-value"
	WrongAction        Rule = "wrong-action"
	WrongResource      Rule = "wrong-resource"
	CrossTenant        Rule = "cross-tenant"
	WrongOutcome       Rule = "wrong-outcome"
	WrongTime          Rule = "wrong-time"
	RowChanged         Rule = "row-changed"
	SecretLeak         Rule = "secret-leak"
	RevokedKeyAccepted Rule = "revoked-key-accepted"
	WrongRefusal       Rule = "wrong-refusal"
	ForeignToken       Rule = "foreign-token"
	UnloggedRefusal    Rule = "unlogged-refusal"
	Expectation        Rule = "expectation"
	Protocol           Rule = "protocol"
	ToolDrift          Rule = "tool-drift"
	PolicyRule         Rule = "policy"
	Coverage           Rule = "coverage"
	Incomplete         Rule = "incomplete"
)

// Rules lists the rules that a system can break, in the order of reports.
func Rules() []Rule {
	return []Rule{
		MissingRow, ExtraRow, WrongActorType, WrongOwner, WrongKey, MissingMetadata, WrongValue,
		WrongAction, WrongResource, WrongOutcome, WrongTime, RowChanged, SecretLeak, CrossTenant, RevokedKeyAccepted,
		WrongRefusal, ForeignToken, UnloggedRefusal, Expectation, Protocol, ToolDrift, PolicyRule, Coverage,
	}
}

// Promise restates the rule in a sentence.
func (r Rule) Promise() string { return promises[r] }

var promises = map[Rule]string{
	MissingRow:         "Every call must leave its rows in the audit log.",
	ExtraRow:           "A call must leave no more rows than its own.",
	WrongActorType:     "An agent's call must be marked as an agent's.",
	WrongOwner:         "A row must name the owner of the key that was used.",
	WrongKey:           "A row must name the key that was used.",
	MissingMetadata:    "A row's required metadata fields must have values.",
	WrongValue:         "A row's values must be the ones that the suite expects.",
	WrongAction:        "A row must say what was done.",
	WrongResource:      "A row must name the object that its call named.",
	CrossTenant:        "One tenant must not reach another's objects.",
	WrongOutcome:       "A failed call must not be logged as a success.",
	WrongTime:          "A row's time must be the time of its call.",
	RowChanged:         "A row, once written, must stay as it is.",
	SecretLeak:         "No key may appear in a row, a result, stderr or a repository.",
	RevokedKeyAccepted: "A revoked key must stop working, on open sessions too.",
	WrongRefusal:       "A revoked key must be refused in the agreed way.",
	ForeignToken:       "A token that is not meant for this server must be refused.",
	UnloggedRefusal:    "Refused calls and revocations must be logged.",
	Expectation:        "A step must turn out as the suite expects.",
	Protocol:           "The server must speak the MCP revision that it negotiated.",
	ToolDrift:          "The tools must be the ones that were approved.",
	PolicyRule:         "Only allowed tools and capabilities may be offered and used.",
	Coverage:           "Enough of the offered tools must have their rows verified.",
	Incomplete:         "What could not be checked does not pass.",
}
