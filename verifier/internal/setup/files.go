package setup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/mcpverify/mcpverify/internal/textfile"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// Create writes the suite to a new file, and the user's lines to its private one.
func (d *Draft) Create(path string) error {
	if d.s.private != nil {
		private := suite.PrivatePath(path)
		text, err := yaml.Marshal(d.s.private)
		if err = errors.Join(err, ignore(private)); err == nil {
			err = textfile.Write(private, "# Variables for "+filepath.Base(path)+". They may hold secrets, so keep this file out of git.\n"+string(text), os.O_EXCL, 0o600)
		}
		if err != nil {
			return err
		}
	}
	d.created = d.text()
	return textfile.Write(path, d.created, os.O_EXCL, 0o644)
}

// Update writes the suite again, with what its first run has added. If the user has edited the file meanwhile, that stays.
func (d *Draft) Update(path string) error {
	if now, err := os.ReadFile(path); err == nil && string(now) != d.created {
		return errors.Join(fmt.Errorf("%s was edited during the run, so the suite with the answers is in %[1]s.new", path), textfile.Write(path+".new", d.text(), os.O_EXCL, 0o644))
	}
	return os.WriteFile(path, []byte(d.text()), 0o644)
}

// ignore has git ignore private files in a file's folder.
func ignore(private string) error {
	path, pattern := filepath.Join(filepath.Dir(private), ".gitignore"), "/*"+filepath.Ext(private)
	text, _ := os.ReadFile(path) // there may be none
	if slices.Contains(strings.Fields(string(text)), pattern) {
		return nil
	}
	if len(text) > 0 && text[len(text)-1] != '\n' {
		pattern = "\n" + pattern
	}
	return textfile.Write(path, pattern+"\n", os.O_APPEND, 0o644)
}
