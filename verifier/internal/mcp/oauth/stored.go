package oauth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"
	"golang.org/x/oauth2"
)

// An issuer that rotates refresh tokens ends the user's stored token when we first use it, and only
// its successor works from then on. So the successor is saved in the user's configuration folder,
// under a digest of the token that the suite gives, and every later run with that token goes on from there.

func (c *Client) successorFile() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "mcpverify", "refresh-tokens", fmt.Sprintf("%.16x", sha256.Sum256([]byte(c.RefreshToken)))), err
}

// refreshStored uses the stored refresh token, and saves its successor before anything else can go wrong.
func (c *Client) refreshStored(ctx context.Context, resource string) (*oauth2.Token, error) {
	path, err := c.successorFile()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	// Two runs must not both spend one token. An issuer takes that for theft, and ends all of its successors.
	var unlock func()
	if err == nil {
		unlock, err = lockedfile.MutexAt(filepath.Dir(path) + ".lock").Lock()
	}
	var next *os.File
	if err == nil {
		defer unlock()
		next, err = os.CreateTemp(filepath.Dir(path), "next-")
	}
	if err != nil {
		return nil, fmt.Errorf("the refresh token was not used, since its successor could not be saved: %w", err)
	}
	defer next.Close()
	if saved, err := os.ReadFile(path); err == nil {
		c.stored = strings.TrimSpace(string(saved))
		c.Mask(c.stored)
	}
	// Ctrl-C must not come between the issuer's rotating it and our learning of that.
	token, err := c.refresh(context.WithoutCancel(ctx), resource, c.stored)
	if err != nil || token.RefreshToken == c.stored {
		return token, errors.Join(err, os.Remove(next.Name()))
	}
	c.stored = token.RefreshToken
	_, err = next.WriteString(c.stored + "\n")
	if err = cmp.Or(err, next.Sync(), next.Close()); err == nil {
		err = os.Rename(next.Name(), path)
	}
	if err != nil {
		return nil, fmt.Errorf("the issuer has rotated the refresh token, and its successor could not be saved: %w", err)
	}
	c.Rotated(path)
	return token, nil
}
