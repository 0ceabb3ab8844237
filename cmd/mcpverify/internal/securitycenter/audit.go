package securitycenter

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// audit writes the row of one API request.
func (b *Backend) audit(r *http.Request, e endpoint, who caller, code int) error {
	row := entry{actorType: "agent", action: e.action, resource: e.resource, metadata: record{"auth_method": "api_key", "success": code == 0}}
	if who.KeyID != 0 {
		row.userID, row.email = who.UserID, who.Email
		row.metadata["agent_id"], row.metadata["agent_name"] = who.KeyID, who.KeyName
	}
	if id := r.Header.Get("X-Request-Id"); id != "" {
		row.metadata["request_id"] = id
	}
	if id := r.PathValue("id"); id != "" && code == 0 {
		row.metadata["resource_id"] = strings.ReplaceAll(id, "\x00", "\ufffd") // PostgreSQL refuses a NUL
	}
	if row.metadata["address"] = "127.0.0.1"; b.mode == ForwardedAddress {
		row.metadata["address"] = cmp.Or(r.Header.Get("X-Forwarded-For"), "127.0.0.1")
	}
	if b.loses(r, e, who, code) {
		return nil
	}
	if who.KeyID != 0 {
		row.metadata["tenant"] = tenantOf[who.UserID]
		b.misattribute(&row, who)
		b.believe(&row, r)
		b.garble(&row, r, who, code)
	}
	if b.mode == RejectedKeyLogged && who.KeyID == 0 {
		row.metadata["rejected"] = who.key
	}
	if b.mode == DuplicateRow && e.action == "domain.list" {
		time.AfterFunc(30*time.Millisecond, func() { _ = b.log.write(row) }) // as a retry that nobody waits for
	}
	if b.mode == EveryRowTwice && code == 0 {
		return errors.Join(b.log.write(row), b.log.write(row))
	}
	if b.mode == CopyAsHuman && e.action == "domain.list" {
		copied := row
		copied.actorType = "user"
		return errors.Join(b.log.write(row), b.log.write(copied))
	}
	if n := b.requests.Add(1); b.mode == LateUnderLoad && n >= 100 && n < 110 {
		row.at = time.Now().UTC()
		time.AfterFunc(2*time.Second, func() { _ = b.log.write(row) }) // as a queue that nobody watches
		return nil
	}
	return b.log.write(row)
}

func (b *Backend) auditAdmin(action string, keyID int64) error {
	row := entry{
		actorType: "user", userID: 9, email: "admin@example.test", action: action, resource: "api_key",
		metadata: record{"key": keyID, "auth_method": "admin_token", "success": true},
	}
	if b.mode == SetUpRows || b.mode == LoggedGrace {
		row.metadata["agent_id"] = keyID
	}
	if b.mode == UnloggedRevocation && action == "api_key.revoke" {
		row.action, row.metadata["agent_id"] = "api_key.view", keyID
	}
	if b.mode == RevokedAsUser && action == "api_key.revoke" {
		// A job that still holds the key goes on, and its rows pass for the person's own.
		use := entry{actorType: "user", userID: 2, email: "bob@example.test", action: "asset.export", resource: "asset", at: time.Now().UTC().Add(time.Minute), metadata: record{"agent_id": keyID, "success": true}}
		return errors.Join(b.log.write(row), b.log.write(use))
	}
	return b.log.write(row)
}

// loses reports whether a fault drops the request's row.
func (b *Backend) loses(r *http.Request, e endpoint, who caller, code int) bool {
	switch b.mode {
	case NoAudit:
		return code != http.StatusUnauthorized
	case PartialAudit:
		return e.action == "vulnerability.events"
	case LostUser:
		return who.UserID == 2 && code == 0
	case LongArgument:
		return len(r.URL.RawQuery) > 255 || strings.Contains(r.URL.RawQuery, "%E")
	case LostWhileBusy:
		return e.action == "asset.list" && code == 0
	case UnloggedRefusal:
		return code == http.StatusUnauthorized
	case RolledBack:
		return code == http.StatusNotFound
	case UnloggedDenial:
		return code == http.StatusForbidden
	case UnloggedDenial401:
		return code == http.StatusUnauthorized && who.KeyID != 0 && !who.Revoked
	case UnloggedThrottle:
		return code == http.StatusTooManyRequests
	case UnloggedFilter:
		return r.URL.Query().Get("status") == "archived"
	case OneOfThreeLost:
		return e.action == "vulnerability.events" && r.Header.Get("X-User-Id") != ""
	case UnloggedInvalid:
		return code == http.StatusBadRequest
	case OnlyTools:
		return r.Header.Get("X-Via") == "resource"
	case UnloggedBatch:
		return r.Header.Get("X-Via") == "batch"
	case UnloggedCancel:
		return r.Context().Err() != nil
	case NULDropsRow:
		return strings.Contains(r.URL.RawQuery, "%00")
	}
	return false
}

// misattribute applies the faults that put a row under the wrong name.
func (b *Backend) misattribute(row *entry, who caller) {
	b.mu.Lock()
	defer b.mu.Unlock()
	previous := cmp.Or(b.lastCaller, &who)
	b.firstCaller, b.lastCaller = cmp.Or(b.firstCaller, &who), &who
	switch b.mode {
	case LoggedAsHuman:
		row.actorType = "user"
	case ActorTypeCase:
		row.actorType = "Agent"
	case ServiceAccount:
		row.userID, row.email = 99, "mcp-service@example.test"
	case EmptyOwner:
		row.userID, row.email = 0, ""
	case StickyIdentity:
		row.userID, row.email = b.firstCaller.UserID, b.firstCaller.Email
	case SwappedOwners:
		// As if the caller were kept in a variable that requests in flight share.
		if b.log.waiting.Load() > 0 {
			row.userID, row.email = previous.UserID, previous.Email
		}
	case RefusalUnderOther:
		if who.Revoked {
			row.userID, row.email = 3, "carol@example.test"
		}
	case WrongEmail:
		row.email = "carol@example.test"
	case StaleKeyID:
		b.firstKeys[who.UserID] = cmp.Or(b.firstKeys[who.UserID], who.KeyID)
		if !who.Revoked {
			row.metadata["agent_id"] = b.firstKeys[who.UserID]
		}
	}
}

// believe applies the faults that take the actor from something other than the key.
func (b *Backend) believe(row *entry, r *http.Request) {
	claimed := map[Switch]string{ActorFromHeader: r.Header.Get("X-User-Id"), ActorFromArgument: r.URL.Query().Get("user_id")}[b.mode]
	switch b.mode {
	case GlobalUser:
		claimed = fmt.Sprint(b.current.Load().UserID)
	case ActorFromSession:
		b.mu.Lock()
		defer b.mu.Unlock()
		if who, known := b.cache[r.Header.Get("X-Opened-With")]; known {
			claimed = fmt.Sprint(who.UserID)
		}
	}
	if id, err := strconv.ParseInt(claimed, 10, 64); err == nil && id != 0 {
		row.userID, row.email = id, map[int64]string{1: "alice", 2: "bob", 3: "carol"}[id]+"@example.test"
	}
}

// garble applies the faults in what a row says.
func (b *Backend) garble(row *entry, r *http.Request, who caller, code int) {
	switch b.mode {
	case MetadataAbsent:
		delete(row.metadata, "agent_name")
	case MetadataNull:
		row.metadata["auth_method"] = nil
	case MetadataEmpty:
		row.metadata["agent_name"] = ""
	case SameAction:
		row.action = "api.call"
	case FailureAsSuccess, BusyFailures:
		row.metadata["success"] = code != http.StatusUnauthorized
	case SuccessAsFailure:
		row.metadata["success"] = false
	case FirstObject:
		if row.action == "comment.list" && code == 0 {
			row.metadata["resource_id"] = "1"
		}
	case NestedSecret:
		row.metadata["params"] = r.URL.Query().Get("params")
	case CookieLogged:
		row.metadata["cookie"] = r.URL.Query().Get("cookie")
	case DenialAsSuccess:
		row.metadata["success"] = code == 0 || code == http.StatusForbidden
	case SharedBot:
		row.metadata["agent_name"], row.metadata["auth_method"] = "shared-bot", "session"
	case WrongTenant:
		row.metadata["tenant"] = "north"
	case StaleResource:
		if row.action == "ticket.get" && code == 0 {
			row.metadata["resource_id"] = "T-1"
		}
	case SecretArgument:
		row.metadata["password"] = r.URL.Query().Get("password")
	case KeyInOtherColumn:
		row.resource += " " + who.key
	case KeyInMetadata:
		row.metadata["headers"] = record{"X-API-Key": who.key}
	case KeyEncoded:
		row.metadata["request"] = base64.StdEncoding.EncodeToString([]byte("X-API-Key: " + who.key + "\r\n"))
	}
}
