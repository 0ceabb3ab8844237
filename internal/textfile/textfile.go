// Package textfile reads the text files that people edit, and writes such files.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size of the largest file that Read accepts.
const MaxSize = 8 << 20

// Read returns a file's bytes and its text as UTF-8. A byte order mark selects
// UTF-8 or UTF-16; without one the file must be UTF-8.
func Read(path string) (raw, text []byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	if raw, err = io.ReadAll(io.LimitReader(file, MaxSize+1)); err != nil {
		return nil, nil, err
	}
	if len(raw) > MaxSize {
		return nil, nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, MaxSize>>20)
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, nil, fmt.Errorf("%s is not UTF-8, nor UTF-16 with a byte order mark; save it as UTF-8", path)
	}
	return raw, text, nil
}

// Resolve returns where a path leads that is written in a file in dir.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Write is os.WriteFile with other flags than O_TRUNC, such as O_APPEND or O_EXCL.
func Write(path, text string, flags int, mode os.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
