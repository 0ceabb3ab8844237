package acceptance

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestTmpShape(t *testing.T) {
	for _, fault := range []string{"", "batched-rows"} {
		runOnFakeClock(t, fault, func(t *testing.T) {
			system := reference(t, demo.Config{Fault: fault})
			suite := strings.NewReplacer("settle: 300ms, ", "", "  connections: 2\n", "", "keys:\n", "  carol: {owner: {id: 3, email: carol@example.test}}\nkeys:\n").
				Replace(referenceSuite(byKey, steps("explore: {}")))
			os.RemoveAll("/tmp/w/o" + fault)
			result := runFile(t, writeSuite(t, suite), system.Env, verifier.Options{Out: "/tmp/w/o" + fault})
			t.Log(result.Verdict, result.Totals.Calls, result.Seconds, result.Waits)
		})
	}
	for _, lag := range []time.Duration{0, 1} {
		runOnFakeClock(t, "fleet", func(t *testing.T) {
			system := &fleet{}
			if lag > 0 {
				system.night = rand.New(rand.NewPCG(1, 1))
			}
			url, log := system.start(t)
			result := runText(t, system.suite(url, log, history.ByKey), nil)
			t.Log(result.Verdict, result.Totals.Calls, result.Seconds, result.Waits)
		})
	}
}
