package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// shell has bash run a user's own line. We cannot know which of its words are secret,
// so neither the line nor its stderr, which may quote it, is ever shown.
func (r *Runner) shell(ctx context.Context, spec *suite.Shell, scope *expr.Scope) (Result, error) {
	line, err := spec.Line.Render(scope)
	values, valuesErr := expr.RenderMap(spec.With, scope)
	if err := errors.Join(err, valuesErr); err != nil {
		return Result{}, err
	}
	env, variables := map[string]string{}, map[string]string{}
	maps.Copy(env, r.Env)
	for name, value := range values {
		// DELETE /keys/ might end every key, and a line that ignores {id} somebody else's.
		if value == "" {
			return Result{}, fmt.Errorf("{%s} would be empty, so the line was not run", name)
		} else if !HasPlaceholder(line, name) {
			return Result{}, fmt.Errorf("the line has no {%s}, so it was not run", name)
		}
		variables[name] = fmt.Sprint("MCPVERIFY_VALUE_", len(variables))
		env[variables[name]] = value
	}
	env["MCPVERIFY_LINE"] = withVariables(strings.ReplaceAll(line, "\r\n", "\n"), variables)
	curl, err := watchCurl(env)
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(curl.dir)
	result, err := r.runProgram(ctx, []string{"bash", "-o", "pipefail", "-c", `eval "$MCPVERIFY_LINE"`}, env, io.Discard)
	if result.Status = curl.lastStatus(); result.Status >= http.StatusBadRequest {
		result.Rejection = fmt.Sprintf("the line's curl was answered with HTTP %d", result.Status)
		result.Lost = result.Status >= http.StatusBadGateway && result.Status <= http.StatusGatewayTimeout
	} else if result.Rejection != "" {
		result.Rejection += "; run the line by hand to see why"
	}
	result.Data = expr.JSONOrText(strings.TrimSpace(includedHeaders.ReplaceAllString(result.Text, "")))
	return result, err
}

// includedHeaders matches what curl -i prints before the body.
var includedHeaders = regexp.MustCompile(`^(HTTP/[\d.]+ \d{3}.*\n(.+\r\n)*\r\n)+`)

// HasPlaceholder reports whether a line has {name}. ${name} is a variable of the shell's.
func HasPlaceholder(line, name string) bool {
	return strings.Count(line, "{"+name+"}") > strings.Count(line, "${"+name+"}")
}

// withVariables turns each {name} into a reference to its variable, quoted to suit the place. The value itself is never
// part of the line, so it cannot be run or split. Thus '/keys/{id}' becomes '/keys/'"${V}"”.
func withVariables(line string, variables map[string]string) string {
	var b strings.Builder
	open := []string{""} // the quotes and parentheses that are open, the innermost last
	for rest := line; rest != ""; {
		inner, n := open[len(open)-1], 1
		isCode := inner == "" || inner == "(" || inner == "`"
		name, _, isClosed := strings.Cut(rest[1:], "}")
		switch first := rest[:1]; {
		case first == "{" && isClosed && variables[name] != "" && !strings.HasSuffix(b.String(), "$"):
			switch reference := "${" + variables[name] + "}"; {
			case inner == `"`:
				b.WriteString(reference)
			case isCode:
				b.WriteString(`"` + reference + `"`)
			default:
				b.WriteString(`'"` + reference + `"` + inner)
			}
			rest = rest[len(name)+2:]
			continue
		case first == `\` && inner != "'":
			n = min(2, len(rest))
		case inner == "(" && first == ")", inner != "(" && strings.HasSuffix(inner, first):
			open = open[:len(open)-1]
		case isCode && strings.HasPrefix(rest, "$'"):
			open, n = append(open, "$'"), 2
		case inner == `"` && strings.HasPrefix(rest, "$("):
			open, n = append(open, "("), 2
		case isCode && strings.Contains("'\"(`", first), inner == `"` && first == "`":
			open = append(open, first)
		}
		b.WriteString(rest[:n])
		rest = rest[n:]
	}
	return b.String()
}

// A curlWatch learns how a line's last request was answered. Curl exits with 0 after a 403, unless it is told otherwise.
type curlWatch struct{ dir string }

// watchCurl points the environment at settings that have curl write down the headers of a reply. The user's own settings still apply.
func watchCurl(env map[string]string) (curlWatch, error) {
	dir, err := os.MkdirTemp("", "mcpverify-curl-")
	if err != nil {
		return curlWatch{}, err
	}
	own, _ := os.ReadFile(filepath.Join(cmp.Or(env["CURL_HOME"], env["HOME"]), ".curlrc")) // few people have one
	env["CURL_HOME"] = dir
	if err := os.WriteFile(filepath.Join(dir, ".curlrc"), fmt.Appendf(own, "\ndump-header = %q\n", filepath.Join(dir, "headers")), 0o600); err != nil {
		return curlWatch{}, errors.Join(err, os.RemoveAll(dir))
	}
	return curlWatch{dir}, nil
}

var statusLine = regexp.MustCompile(`(?m)^HTTP/[\d.]+ (\d{3})`)

// lastStatus is 0 if the line has run no curl.
func (w curlWatch) lastStatus() (status int) {
	headers, _ := os.ReadFile(filepath.Join(w.dir, "headers"))
	for _, found := range statusLine.FindAllSubmatch(headers, -1) {
		status, _ = strconv.Atoi(string(found[1]))
	}
	return status
}
