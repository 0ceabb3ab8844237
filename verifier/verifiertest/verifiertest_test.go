package verifiertest

import (
	"flag"
	"os"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestTheLogByWhichGoTestCachesIsRemoved(t *testing.T) {
	setting, log := flag.Lookup("test.testlogfile").Value, testkit.Write(t, t.TempDir(), "testlog.txt", "# test log\n")
	before := setting.String()
	testkit.Must(t, setting.Set(log))
	keepOutOfCache()
	testkit.Must(t, setting.Set(before))
	if _, err := os.Stat(log); err == nil {
		t.Error("it is still there")
	}
}
