// Package signature makes and verifies detached SSH signatures, in the form of ssh-keygen -Y.
package signature

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/mcpverify/mcpverify/internal/textfile"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

const namespace = "mcpverify"

// Sign signs a message with a private key file, and returns the signature with
// a file name that is particular to that key.
func Sign(message []byte, keyFile string, passphrase func() (string, error)) (name string, armored []byte, err error) {
	pem, err := os.ReadFile(keyFile)
	if err != nil {
		return "", nil, err
	}
	if _, _, _, _, err := ssh.ParseAuthorizedKey(pem); err == nil {
		return "", nil, fmt.Errorf("%s is a public key; signing needs the private one", keyFile)
	}
	signer, err := ssh.ParsePrivateKey(pem)
	if locked := (*ssh.PassphraseMissingError)(nil); errors.As(err, &locked) && passphrase != nil {
		var phrase string
		if phrase, err = passphrase(); err == nil {
			signer, err = ssh.ParsePrivateKeyWithPassphrase(pem, []byte(phrase))
		}
	}
	if err != nil {
		return "", nil, fmt.Errorf("cannot use %s as an SSH private key: %w", keyFile, err)
	}
	signature, err := sshsig.Sign(bytes.NewReader(message), signer, sshsig.HashSHA512, namespace)
	if err != nil {
		return "", nil, err
	}
	fingerprint := sha256.Sum256(signer.PublicKey().Marshal())
	return fmt.Sprintf("approver-%x.sig", fingerprint[:6]), sshsig.Armor(signature), nil
}

// Verify checks that a signature is over the message, and returns its key.
func Verify(message, armored []byte) (ssh.PublicKey, error) {
	signature, err := sshsig.Unarmor(armored)
	if err != nil {
		return nil, err
	}
	return signature.PublicKey, sshsig.Verify(bytes.NewReader(message), signature, signature.PublicKey, signature.HashAlgorithm, namespace)
}

// Signers maps the keys that may sign now to their principals.
type Signers map[string]string

// Principal returns who may sign with the key, or "".
func (s Signers) Principal(key ssh.PublicKey) string { return s[string(key.Marshal())] }

// ReadSigners reads an allowed-signers file of ssh-keygen.
func ReadSigners(path string, now time.Time) (Signers, error) {
	_, text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	signers := Signers{}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		principal := strings.Fields(line)[0]
		if quoted, _, ok := strings.Cut(line[1:], `"`); line[0] == '"' && ok {
			principal = `"` + quoted + `"`
		}
		key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line[len(principal):]))
		if err != nil {
			return nil, fmt.Errorf("%s:%d: expected a principal and a public key", path, i+1)
		}
		if allows(options, now) {
			signers[string(key.Marshal())] = strings.Trim(principal, `"`)
		}
	}
	return signers, nil
}

// allows reports whether a line's options let its key sign. One that is not
// understood, such as cert-authority, does not.
func allows(options []string, now time.Time) bool {
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		value = strings.Trim(value, `"`)
		limit, isTime := parseTime(value)
		switch name = strings.ToLower(name); {
		case name == "namespaces" && policy.Matches(strings.Split(value, ","), namespace) && !strings.Contains(value, "!"):
		case name == "valid-after" && isTime && !now.Before(limit):
		case name == "valid-before" && isTime && !now.After(limit):
		default:
			return false
		}
	}
	return true
}

func parseTime(text string) (time.Time, bool) {
	const layout = "20060102150405"
	zone := time.Local
	if digits, utc := strings.CutSuffix(text, "Z"); utc {
		text, zone = digits, time.UTC
	}
	at, err := time.ParseInLocation(layout[:min(len(text), len(layout))], text, zone)
	return at, err == nil && len(text) >= 8
}
