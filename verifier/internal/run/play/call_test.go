package play

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
)

func TestKindsOfFailure(t *testing.T) {
	for want, replies := range map[string][]session.Reply{
		"denied":     {{HTTPStatus: 403}, {Text: "Permission denied"}},
		"invalid":    {{RPCCode: -32602}, {HTTPStatus: 422}},
		"unknown-id": {{HTTPStatus: 404}},
		"failed":     {{Text: "the disk is full"}, {RPCCode: -32603}},
	} {
		for _, reply := range replies {
			if got := FailureKind(&reply); got != want {
				t.Errorf("%+v is %s, want %s", reply, got, want)
			}
		}
	}
}

func TestAnAddressIsNotedWithoutItsCredentials(t *testing.T) {
	if got := withoutCredentials("https://me:pw@api.example.test/v1?token=t"); got != "https://api.example.test/v1" {
		t.Errorf("got %s", got)
	}
}
