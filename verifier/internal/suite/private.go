package suite

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/mcpverify/mcpverify/internal/textfile"
)

// PrivatePath is where a suite's private variables are: suite.private for suite.yaml.
func PrivatePath(path string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + ".private"
}

// withPrivate adds those variables to an environment, whose own values stay.
func withPrivate(path string, env map[string]string) (map[string]string, error) {
	_, text, err := textfile.Read(PrivatePath(path))
	if errors.Is(err, fs.ErrNotExist) {
		return env, nil
	} else if err != nil {
		return nil, err
	}
	var private map[string]string
	if yaml.Unmarshal(text, &private) != nil {
		return nil, fmt.Errorf("%s is not a YAML mapping of names to texts", PrivatePath(path)) // the parser's reason may quote a secret
	}
	all := map[string]string{}
	maps.Copy(all, private)
	maps.Copy(all, env)
	return all, nil
}
