package verifier

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/evidence/folder"
	"github.com/mcpverify/mcpverify/verifier/internal/evidence/signature"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
)

// Evidence is what Check found in a run's folder.
type Evidence struct {
	// Verdict is the Result's, or inconclusive if there are Problems.
	Verdict history.Verdict
	// Result is the history judged again; nil if there are Problems.
	Result *history.Result
	// Stored is the result that the run itself wrote; nil if it was cut short.
	Stored *history.Result
	// Problems has a sentence for each file or signature that cannot be trusted.
	Problems   []string
	Signatures []Signature

	history *history.History
}

// A Signature is a valid signature over a run's statement.
type Signature struct {
	File        string
	Fingerprint string
	// Principal is the signer's name in the allowed-signers file, if one was given.
	Principal string
}

// Check verifies a run's folder and judges its history again. It needs no
// server, database or secret. With an allowed-signers file, the run must be
// signed, and by none but those signers.
func Check(dir, allowedSigners string) (*Evidence, error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, fmt.Errorf("cannot read the run's folder: %w", err)
	}
	var signers signature.Signers
	if allowedSigners != "" {
		var err error
		if signers, err = signature.ReadSigners(allowedSigners, time.Now()); err != nil {
			return nil, err
		}
	}
	fsys, e := os.DirFS(dir), &Evidence{}
	e.Stored, e.Problems = folder.Verify(fsys)
	var err error
	if e.history, err = readHistory(fsys); err != nil && e.Stored != nil {
		e.Problems = append(e.Problems, fmt.Sprintf("%s cannot be read: %v.", folder.History, err))
	}
	// A run that was killed leaves its history and nothing to compare it with.
	if err == nil && e.history.End.IsZero() && !folder.HasReports(fsys) {
		e.Problems = nil
	}
	if e.signatures(fsys, signers); e.Problems == nil {
		e.Result = judge.Judge(e.history)
		e.Verdict = e.Result.Verdict
	}
	return e, nil
}

func readHistory(fsys fs.FS) (*history.History, error) {
	file, err := fsys.Open(folder.History)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return history.Read(file)
}

func (e *Evidence) signatures(fsys fs.FS, signers signature.Signers) {
	names, _ := fs.Glob(fsys, "*.sig")                  // the pattern is well formed
	statement, _ := fs.ReadFile(fsys, folder.Statement) // no signature is valid for a missing one
	for _, name := range names {
		armored, err := fs.ReadFile(fsys, name)
		var key ssh.PublicKey
		if err == nil {
			key, err = signature.Verify(statement, armored)
		}
		switch {
		case err != nil:
			e.Problems = append(e.Problems, fmt.Sprintf("%s is not a valid signature of %s.", name, folder.Statement))
		case signers != nil && signers.Principal(key) == "":
			e.Problems = append(e.Problems, fmt.Sprintf("%s is by the key %s, which is not an allowed signer's.", name, ssh.FingerprintSHA256(key)))
		default:
			e.Signatures = append(e.Signatures, Signature{name, ssh.FingerprintSHA256(key), signers.Principal(key)})
		}
	}
	if signers != nil && names == nil {
		e.Problems = append(e.Problems, "Nobody has signed the run: it has no *.sig file.")
	}
}

// intact is Check for those who want to build on a folder.
func intact(dir string) (*Evidence, error) {
	e, err := Check(dir, "")
	if err == nil && e.Problems != nil {
		err = fmt.Errorf("%s is not an intact run: %s", dir, e.Problems[0])
	}
	return e, err
}

// SignOptions are the settings of Sign.
type SignOptions struct {
	// Passphrase is asked if the key has one.
	Passphrase func() (string, error)
	// Unaccepted allows signing a run whose sign-off is not accepted.
	Unaccepted bool
}

// ErrNotAccepted is wrapped by the error of Sign for a run that is not accepted.
var ErrNotAccepted = errors.New("the run is not accepted")

// Sign adds a detached SSH signature of an intact run's statement, and returns its path.
func Sign(dir, keyFile string, o SignOptions) (string, error) {
	e, err := intact(dir)
	if err != nil {
		return "", err
	}
	if e.Stored == nil {
		return "", fmt.Errorf("%s was cut short, and has no statement to sign", dir)
	}
	// The report that people read and the judgement of today must both accept it.
	for _, result := range []*history.Result{e.Result, e.Stored} {
		if result.SignOff != history.Accepted && !o.Unaccepted {
			return "", fmt.Errorf("%w: its verdict is %s and its sign-off is %s", ErrNotAccepted, result.Verdict, result.SignOff)
		}
	}
	statement, err := os.ReadFile(filepath.Join(dir, folder.Statement))
	if err != nil {
		return "", err
	}
	name, armored, err := signature.Sign(statement, keyFile, o.Passphrase)
	if err != nil {
		return "", err
	}
	f, err := folder.Open(dir)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return filepath.Join(dir, name), f.Write(name, armored)
}

func readRecording(dir string) (*play.Recording, error) {
	e, err := intact(dir)
	if err != nil {
		return nil, err
	}
	if !e.history.Run.Recorded {
		return nil, fmt.Errorf("%s is a scripted run, not a recording", dir)
	}
	digest, err := folder.Digest(os.DirFS(dir), folder.History)
	return &play.Recording{History: e.history, Result: e.Result, Digest: digest}, err
}
