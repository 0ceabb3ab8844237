package keyring

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"syscall"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/duty"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Held is what one scenario has of keys.
type Held struct {
	// keys were issued for it, by identity. Issued has those, and the ones that they replaced.
	keys   map[string]*credential.Key
	issued []*credential.Key
	// disabled has the access that it has taken away.
	disabled []*duty.Duty
}

// NewHeld returns that for a scenario which has not begun.
func NewHeld() *Held { return &Held{keys: map[string]*credential.Key{}} }

// Keys is the ring as one step uses it.
type Keys struct {
	*Ring
	Held   *Held
	Server *suite.Server
	Scopes *credential.Scopes
	Log    *journal.Step
	Pacer  *pace.Pacer
}

// Of returns the identity's key in this scenario, and issues one at first use.
func (h *Keys) Of(ctx context.Context, name string) (*credential.Key, error) {
	if k := h.Current(name); k != nil {
		return k, nil
	}
	return h.Issue(ctx, name)
}

// Current returns the identity's key, or nil if it has none yet.
func (h *Keys) Current(name string) *credential.Key {
	h.mu.Lock()
	defer h.mu.Unlock()
	return cmp.Or(h.Held.keys[name], h.given[name])
}

// Issue gives the identity a new key.
func (h *Keys) Issue(ctx context.Context, name string) (*credential.Key, error) {
	k, err := h.IssueSpare(ctx, name)
	if err == nil {
		h.Adopt(k)
	}
	return k, err
}

// IssueSpare issues a key that does not replace the identity's. It is revoked when the scenario ends.
//
// Some systems hand out a person's one token, and make it only if there is none. Revoking that would lock them out.
// Some of them answer 201 either way. So the run asks for its first key twice, and must get another.
// It goes on with the second, since issuing that may have ended the first.
func (h *Keys) IssueSpare(ctx context.Context, name string) (*credential.Key, error) {
	first, err := h.IssueWith(ctx, name, h.Suite.Keys.Issue)
	if err != nil || !h.mayBeAnOldKey(first) {
		return first, err
	}
	ctx, stop := h.Env.Lasting(ctx)
	defer stop()
	var no turnedDown
	switch second, err := h.IssueWith(ctx, name, h.Suite.Keys.Issue); {
	case err == nil:
		h.makesNewKeys.Store(true)
		h.Duties.ShareTrials(first, second)
		return second, nil
	case errors.As(err, &no) && no.isAboutTheKey: // it has tried to make another, and the name is taken or the person has enough
		h.makesNewKeys.Store(true)
		return first, nil
	case h.Duties.Of(first).Unsure: // it has given the same one
		return nil, err
	default:
		h.Duties.Spare(first)
		return nil, message.Errorf("%w. That was a second request, to see that the first key is new. If the identity has no key that must be kept, make it disposable", err)
	}
}

// turnedDown is the error of a request for a key to which the backend has said no, other than for a rate limit.
type turnedDown struct {
	error
	// isAboutTheKey is not set if it may be the caller who was turned down, as when a login's one-time code is used twice.
	isAboutTheKey bool
}

func (e turnedDown) Unwrap() error { return e.error }

// isAboutTheKey reports whether the status with which an action was turned down says that no further key can be made.
// A 400 or a 422 may say that, or be a login's. So it counts only where the action gives each key an id, which a login does not.
func isAboutTheKey(action suite.KeyActions, status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return false
	case http.StatusConflict:
		return action.Saves("key") || action.Saves("key_id")
	}
	return action.Saves("key_id")
}

func (h *Keys) mayBeAnOldKey(k *credential.Key) bool {
	keys := &h.Suite.Keys
	isByHand := slices.ContainsFunc(slices.Concat(keys.Issue, keys.Revoke), func(a *suite.KeyAction) bool { return a.Manual.IsSet() })
	return !h.makesNewKeys.Load() && keys.Revoke != nil && k.Grant == nil && !isByHand && !h.Suite.Identities[k.Identity].Disposable
}

// IssueWith issues a spare key with these actions. If their answer is lost, it issues another key, and the first is named as one that may be left.
func (h *Keys) IssueWith(ctx context.Context, name string, actions suite.KeyActions) (k *credential.Key, err error) {
	err = h.Actions.Persistently(ctx, nil, func() (err error) {
		if k, err = h.issueOnce(ctx, name, actions); errors.As(err, &turnedDown{}) && h.makeRoom(ctx, name, nil) {
			k, err = h.issueOnce(ctx, name, actions)
		}
		return err
	})
	return k, err
}

// makeRoom revokes the keys that an identity no longer uses, since a system may allow a person only two. It reports whether there were any.
// That is not done sooner, since a system may also revoke all of a person's keys at once.
func (h *Keys) makeRoom(ctx context.Context, name string, inUse *credential.Key) (hasRevoked bool) {
	for _, k := range h.ToRevoke() {
		if k.Identity == name && k != h.Current(name) && k != inUse && !h.mayBeAnOldKey(k) {
			hasRevoked = h.Discard(ctx, k, pace.SetUp{Kind: history.PhaseRevoke, Step: h.Log.Record.ID, Key: &k.Key, Hurried: true}) || hasRevoked
		}
	}
	return hasRevoked
}

func (h *Keys) issueOnce(ctx context.Context, name string, actions suite.KeyActions) (*credential.Key, error) {
	k, err := h.Describe(name)
	if err != nil {
		return nil, err
	}
	k.Issued, k.Vars = true, maps.Clone(h.Scopes.Vars)
	h.Pacer.Phase(ctx, pace.SetUp{Kind: history.PhaseIssue, Step: h.Log.Record.ID, Key: &k.Key}, func() bool {
		h.Pacer.Without(func() {
			if h.Suite.Identities[name].OAuth != nil {
				err = h.obtain(ctx, k, "")
			} else {
				k.IssuedBy = h.Log.NewID()
				_, err = h.mint(ctx, actions, k, k, k.IssuedBy)
			}
		})
		return err == nil
	})
	if err != nil {
		section := message.Of("keys.issue")
		if k.Bearer {
			section = message.New("its oauth section")
		}
		return nil, message.Errorf("cannot issue a key for %s: %w; check %s", name, err, section)
	}
	h.Held.issued = append(h.Held.issued, k)
	return k, nil
}

// Adopt makes a key the one that its identity uses.
func (h *Keys) Adopt(k *credential.Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.given[k.Identity] == nil {
		h.Held.keys[k.Identity] = k
		return
	}
	// The given key may be revoked, and later scenarios need one.
	h.given[k.Identity], h.Held.issued = k, slices.DeleteFunc(h.Held.issued, func(issued *credential.Key) bool { return issued == k })
}

// Rotate runs keys.rotate, and returns the key's successor.
func (h *Keys) Rotate(ctx context.Context, old *credential.Key, id string) (k *credential.Key, done credential.Result, err error) {
	if k, err = h.Describe(old.Identity); err == nil {
		k.Issued, k.Vars = true, maps.Clone(h.Scopes.Vars)
		// Once one of its actions has run, it may have made a key, and would make another.
		if done, err = h.mint(ctx, h.Suite.Keys.Rotate, old, k, id); errors.As(err, &turnedDown{}) && done.Last == 0 && h.makeRoom(ctx, old.Identity, old) {
			done, err = h.mint(ctx, h.Suite.Keys.Rotate, old, k, id)
		}
	}
	if err != nil {
		return nil, done, message.Errorf("keys.rotate failed for %s: %w", auditrow.KeyName(&old.Key), err)
	}
	old.Revoked.Store(true)
	h.Held.issued = append(h.Held.issued, k)
	return k, done, nil
}

// Bogus returns a key that is sent as the other is, but has this value, or none.
func (h *Keys) Bogus(like *credential.Key, name, value string) *credential.Key {
	k := &credential.Key{Key: history.Key{Identity: name, Bogus: true, Like: like.Ref}, Scope: maps.Clone(like.Scope), Bearer: like.Bearer, Absent: value == ""}
	h.register(k, value, nil)
	return k
}

// mint runs the actions as one key, and makes what they save the value of k.
func (h *Keys) mint(ctx context.Context, actions suite.KeyActions, as, k *credential.Key, id string) (done credential.Result, err error) {
	manual := actions[len(actions)-1].Manual.IsSet()
	if !manual {
		// Ctrl-C must not cut in between the backend making the key and our
		// learning of it, or it could not be revoked.
		if err := ctx.Err(); err != nil {
			return done, err
		}
		var stop context.CancelFunc
		ctx, stop = h.Env.Lasting(ctx)
		defer stop()
	}
	intent := h.Duties.Intend(k)
	done, err = h.Actions.Perform(ctx, actions, as, id, action.Issuing)
	h.Log.KeepEvidence(done.Evidence.Console, done.Evidence.Screenshot)
	if pasted, ok := done.Data.(map[string]any); ok && manual && done.Key == nil {
		done.Key, done.KeyID = pasted["key"], pasted["key_id"]
	}
	value, _ := done.Key.(string)
	if value != "" && !actions.Saves("key_id") && done.KeyID == nil {
		done.KeyID = as.Scope["key_id"] // a rotation may keep the id
	}
	if held := h.liveKeyWith(k.Identity, value); held != nil && as == k && h.Suite.Keys.Revoke != nil {
		h.Duties.NotIssued(intent)
		h.Duties.Spare(held)
		return done, message.Errorf("it returned a key that was there already, and so no key will be revoked; it must make a new one each time")
	}
	if value != "" || done.KeyID != nil {
		h.register(k, value, done.KeyID) // whatever else is wrong, it has to be revoked
		h.Duties.Issued(intent)
	} else if err != nil && (manual || done.Status/100 == 4 || errors.Is(err, syscall.ECONNREFUSED)) {
		h.Duties.NotIssued(intent) // the backend was not reached, or said no
	}
	switch {
	case err != nil && value == "" && done.Status/100 == 4 && done.Status != http.StatusTooManyRequests && done.Status != http.StatusRequestTimeout:
		return done, turnedDown{err, isAboutTheKey(actions[done.Last:done.Last+1], done.Status)}
	case err == nil && value == "":
		return done, message.Errorf("save.key gives no text; the reply has the shape %s, and a key may have been made that has to be revoked by hand", done.Shape())
	case err == nil && actions.Saves("key_id") && k.ID == "":
		return done, message.Errorf("save.key_id gives no value")
	}
	return done, err
}

// IsScenariosOwn reports whether the key is its identity's, and no other scenario has it.
func (h *Keys) IsScenariosOwn(k *credential.Key) bool { return h.Held.keys[k.Identity] == k }
