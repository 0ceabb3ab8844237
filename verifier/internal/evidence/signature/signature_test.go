package signature

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

var now = time.Date(2026, 6, 15, 0, 0, 0, 0, time.UTC)

func TestOptionsOfAllowedSigners(t *testing.T) {
	for options, allowed := range map[string]bool{
		``: true, `namespaces="git,mcp*"`: true, `valid-after="20260101",valid-before="202612312359Z"`: true,
		`namespaces="git"`: false, `namespaces="*,!mcpverify"`: false, `valid-after="20270101"`: false, `valid-before="soon"`: false, `cert-authority`: false,
	} {
		signers, err := ReadSigners(testkit.Write(t, t.TempDir(), "allowed", `"the approver" `+options+" "+publicKey), now)
		if testkit.Must(t, err); (len(signers) == 1) != allowed {
			t.Errorf("%s: got %v", options, signers)
		}
	}
}

func FuzzSigners(f *testing.F) {
	f.Add("# approvers\r\n\"a b\" valid-after=\"20260101Z\" " + publicKey)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		signers, _ := ReadSigners(testkit.Write(t, dir, "allowed", text), now)
		if len(signers) > strings.Count(text, "\n")+1 {
			t.Errorf("more signers than lines: %v", signers)
		}
	})
}
