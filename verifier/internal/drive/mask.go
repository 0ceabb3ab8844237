package drive

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/secret"
)

// maskEnvironment masks what the suite reads from the environment, if its name
// or its shape says that it is a secret.
func (r *run) maskEnvironment() {
	for _, name := range r.suite.EnvUsed {
		r.maskVariable(name, r.suite.Env[name])
	}
	if r.suite.Model != nil {
		r.secrets.Add(r.suite.Model.Key)
	}
}

func (r *run) maskVariable(name, value string) {
	if secret.IsName(name) && !strings.Contains(value, "://") && !isFile(value) {
		r.secrets.Add(value)
	}
	if !strings.Contains(value, "@") && !strings.Contains(value, "?") {
		return
	}
	r.secrets.AddURL(value)
	if dsn, err := sqldsn.Parse(value, r.suite.Dir); err == nil && !strings.HasPrefix(value, "http") {
		r.secrets.Add(dsn.Password)
	}
}

// isFile looks at the disk, because one base64 token in 64 starts with a slash.
func isFile(value string) bool {
	_, err := os.Stat(value)
	return err == nil && filepath.IsAbs(value)
}

// maskArguments masks the secrets on a server's command line, which reports
// show. The identity's key has a mask of its own, or is a dummy that needs none.
func (r *run) maskArguments(args []string, k *key) {
	own, _ := k.identity["key"].(string)
	for i, word := range args {
		name, value, joined := strings.Cut(word, "=")
		header, credential, isHeader := strings.Cut(word, ":")
		switch {
		case i == 0 || own != "" && strings.HasSuffix(word, own):
		case isHeader && secret.IsName(header) && !strings.Contains(header, "="):
			r.secrets.AddHeader(header, strings.TrimSpace(credential))
		case joined && name != "" && !strings.ContainsAny(name, ":/") && !secret.IsName(args[i-1]):
			r.maskVariable(name, value)
		case strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") && !strings.HasPrefix(word, "--"):
			r.maskVariable(args[i-1], word)
		default:
			r.maskVariable(name, value)
			r.maskVariable("", word)
		}
	}
}

// maskTool returns the tool as a history may hold it, and the keys that were in it.
func (r *recorder) maskTool(tool history.Tool) (history.Tool, []int) {
	definition, leaks := r.secrets.Scan(string(tool.Definition))
	if definition == string(tool.Definition) {
		return tool, nil
	}
	// A mask in place of a number is not JSON.
	if !json.Valid([]byte(definition)) {
		definition = expr.JSON(definition)
	}
	return history.Tool{Name: r.text(tool.Name), Definition: json.RawMessage(definition)}, leaks
}
