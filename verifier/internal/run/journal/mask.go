package journal

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// MaskVariable masks a value if its name or its shape says that it is a secret.
func (r *Journal) MaskVariable(name, value string) {
	if vocabulary.IsSecretVariable(name) && !strings.Contains(value, "://") && !isFile(value) {
		r.Secrets.Add(value)
	}
	if strings.HasPrefix(value, "http") {
		r.Secrets.AddAddress(value, false)
	}
	if !strings.Contains(value, "@") && !strings.Contains(value, "?") {
		return
	}
	r.Secrets.AddURL(value)
	if dsn, err := sqldsn.Parse(value, r.dir); err == nil && !strings.HasPrefix(value, "http") {
		r.Secrets.Add(dsn.Password)
	}
}

// isFile looks at the disk, because one base64 token in 64 starts with a slash.
func isFile(value string) bool {
	_, err := os.Stat(value)
	return err == nil && filepath.IsAbs(value)
}

// MaskArguments masks the secrets on a server's command line, which reports
// show. The identity's key has a mask of its own, or is a dummy that needs none.
func (r *Journal) MaskArguments(args []string, own string) {
	for i, word := range args {
		name, value, joined := strings.Cut(word, "=")
		header, credential, isHeader := strings.Cut(word, ":")
		switch {
		case i == 0 || own != "" && strings.HasSuffix(word, own):
		case isHeader && vocabulary.IsSecretVariable(header) && !strings.Contains(header, "="):
			r.Secrets.AddHeader(header, strings.TrimSpace(credential))
		case isHeader && strings.HasPrefix(credential, " "):
			r.Secrets.AddWord(strings.TrimSpace(credential))
		case joined && name != "" && !strings.ContainsAny(name, ":/") && !vocabulary.IsSecretVariable(args[i-1]):
			r.MaskVariable(name, value)
			r.Secrets.AddWord(value)
		case strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") && !strings.HasPrefix(word, "--"):
			r.MaskVariable(args[i-1], word)
			r.Secrets.AddWord(word)
		default:
			r.MaskVariable(name, value)
			r.MaskVariable("", word)
			r.Secrets.AddWord(word)
		}
	}
}

// MaskTool returns the tool as a history may hold it, and the keys that were in it.
func (r *Journal) MaskTool(tool history.Tool) (history.Tool, []int) {
	definition, leaks := r.Secrets.Scan(string(tool.Definition))
	if definition == string(tool.Definition) {
		return tool, nil
	}
	// A mask in place of a number is not JSON.
	if !json.Valid([]byte(definition)) {
		definition = expr.JSON(definition)
	}
	return history.Tool{Name: r.Text(tool.Name), Definition: json.RawMessage(definition)}, leaks
}
