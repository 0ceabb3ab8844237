package setup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// Create writes the suite to a new file, and the user's lines to its private one.
func (d *Draft) Create(path string) error {
	if d.s.private != nil {
		private := suite.PrivatePath(path)
		text, err := yaml.Marshal(d.s.private)
		if err = errors.Join(err, ignore(private)); err == nil {
			err = create(private, "# Variables for "+filepath.Base(path)+". They may hold secrets, so keep this file out of git.\n"+string(text), 0o600)
		}
		if err != nil {
			return err
		}
	}
	d.created = d.text()
	return create(path, d.created, 0o644)
}

// Update writes the suite again, with what its first run has added. If the user has edited the file meanwhile, that stays.
func (d *Draft) Update(path string) error {
	if now, err := os.ReadFile(path); err == nil && string(now) != d.created {
		return errors.Join(fmt.Errorf("%s was edited during the run, so the suite with the answers is in %[1]s.new", path), create(path+".new", d.text(), 0o644))
	}
	return os.WriteFile(path, []byte(d.text()), 0o644)
}

func create(path, text string, mode os.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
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
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(pattern + "\n")
	return errors.Join(err, file.Close())
}
