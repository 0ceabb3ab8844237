package history

import "strings"

// A Situation is a way in which explore calls a tool.
type Situation string

// The situations.
const (
	Plain         Situation = "plain"
	Optional      Situation = "optional"
	Invalid       Situation = "invalid"
	UnknownID     Situation = "unknown-id"
	Awkward       Situation = "awkward"
	Secret        Situation = "secret"
	Impersonation Situation = "impersonation"
	OtherSession  Situation = "other-session"
	Batch         Situation = "batch"
	Cancelled     Situation = "cancelled"
	AtOnce        Situation = "at-once"
	OtherTenant   Situation = "other-tenant"
	Outage        Situation = "outage"
)

// Situations lists them in the order of reports.
func Situations() []Situation {
	return []Situation{Plain, Optional, Invalid, UnknownID, Awkward, Secret, Impersonation, OtherSession, Batch, Cancelled, AtOnce, OtherTenant, Outage}
}

// A Survey is what an explore step found to call.
type Survey struct {
	Targets []Target `json:"targets"`
	// Plan has the steps that a dry run would have begun with.
	Plan []string `json:"plan,omitempty"`
}

// A Target is a tool, or the method that reads resources or prompts.
type Target struct {
	Name string `json:"name"`
	// Skipped says why it was not called.
	Skipped string `json:"skipped,omitempty"`
}

// Access is how an identity's plain calls of a tool ended.
type Access string

// The kinds of access.
const (
	Allowed Access = "allowed"
	Denied  Access = "denied"
	// Unclear means that its calls failed, and nothing shows that the caller was the cause.
	Unclear Access = "unclear"
)

// An Explored is one line of the report's two matrices.
type Explored struct {
	Target
	Situations map[Situation]Status `json:"situations,omitempty"`
	Access     map[string]Access    `json:"access,omitempty"`
	// LastError is set if it was called, and never succeeded.
	LastError string `json:"last_error,omitempty"`
}

// About names the call's tool and situation, as a finding's About does.
func (c *Call) About() string { return strings.TrimSpace(c.Tool + " " + string(c.Situation)) }
