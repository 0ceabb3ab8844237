package history

import (
	"fmt"

	"github.com/mcpverify/mcpverify/internal/message"
)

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

// The names of rules that programs may want to refer to; the judge has the table of rules. Incomplete is not one that a system can break: it names the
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
	WrongArguments     Rule = "wrong-arguments"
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
	KeylessAccess      Rule = "keyless-access"
	HiddenToolRuns     Rule = "hidden-tool-runs"
	DeniedWriteApplied Rule = "denied-write-applied"
	ForgedAddress      Rule = "forged-address"
	WrongChange        Rule = "wrong-change"
	BrokenChain        Rule = "broken-chain"
	Incomplete         Rule = "incomplete"
)

// IncompletePromise stands in a finding of Incomplete where that of a rule would.
var IncompletePromise = message.Fixed("What could not be checked does not pass.")
