package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestThePrintedEntryKeepsTheReportFlags(t *testing.T) {
	dir := t.TempDir()
	suite := testkit.Write(t, dir, "suite.yaml", "version: 1\nserver: {command: [x]}\nscenarios: [{name: s, steps: [call: x]}]")
	printed, err := os.Create(filepath.Join(dir, "printed"))
	testkit.Must(t, err)
	defer printed.Close()
	defer func(own *os.File) { os.Stdout = own }(os.Stdout)
	os.Stdout = printed
	command := &recordCommand{Suite: suite, Out: "chat", PrintConfig: true, reportFlags: reportFlags{Lang: "zh", Allure: true}}
	testkit.Must(t, command.Run(t.Context()))
	for _, want := range []string{`"zh"`, `"--allure"`} {
		if text := testkit.Read(t, printed.Name()); !strings.Contains(text, want) {
			t.Errorf("no %s in %s", want, text)
		}
	}
}
