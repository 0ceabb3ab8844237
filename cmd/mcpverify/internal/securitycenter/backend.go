package securitycenter

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Backend serves the API, the key API and the web pages.
type Backend struct {
	store      *Store
	mode       Switch
	adminToken string
	log        *auditLog
	requests   atomic.Int64
	limit      *limiter
	current    atomic.Pointer[caller]

	mu         sync.Mutex
	tickets    []ticket
	lastTicket int
	disabled   map[string]bool
	// What the faulty switches remember.
	cache        map[string]caller
	firstCaller  *caller
	lastCaller   *caller
	firstKeys    map[int64]int64
	staleAnswers int
}

// newBackend returns the backend's handler. Its background work ends with the context.
func newBackend(ctx context.Context, store *Store, p Part) http.Handler {
	b := &Backend{store: store, mode: p.Switch, adminToken: p.Getenv("ADMIN_TOKEN"), cache: map[string]caller{}, firstKeys: map[int64]int64{}}
	b.tickets, b.disabled = firstTickets(), map[string]bool{}
	b.limit = &limiter{perSecond: 20}
	b.log = startAuditLog(ctx, store, p)
	go b.bustle(ctx)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	for _, e := range slices.Concat(endpoints, deskEndpoints) {
		mux.HandleFunc(cmp.Or(e.method, http.MethodGet)+" "+api+e.path, func(w http.ResponseWriter, r *http.Request) { b.serve(w, r, e) })
	}
	mux.HandleFunc("POST "+api+"/api-keys", b.asAdmin(b.postKey))
	mux.HandleFunc("DELETE "+api+"/api-keys/{id}", b.asAdmin(b.deleteKey))
	mux.HandleFunc("POST "+api+"/api-keys/{id}/rotate", b.asAdmin(b.rotateKey))
	mux.HandleFunc("POST "+api+"/api-keys/{id}/expire", b.asAdmin(b.expireKey))
	b.routePages(mux)
	b.routeSwitches(mux)
	mux.HandleFunc("GET "+api+"/audit-logs", b.asAdmin(b.listAudit))
	return http.NewCrossOriginProtection().Handler(mux)
}

// An envelope wraps every reply to an agent. The HTTP status is 200 whatever the code.
type envelope struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // a client that hung up needs no answer
}

func (b *Backend) serve(w http.ResponseWriter, r *http.Request, e endpoint) {
	who, reply := b.authenticate(r)
	if b.mode == UncheckedTool && e.action == "time.read" {
		reply = envelope{}
	}
	b.current.Store(&who)
	switch {
	case reply.Code != 0:
	case (b.mode == RateLimited || b.mode == UnloggedThrottle) && !strings.HasPrefix(e.path, "/vulnerabilities/{id}/") && !b.limit.Allow():
		reply = envelope{Code: http.StatusTooManyRequests, Message: "slow down"}
	case (e.method != "" || e.action == "ticket.export" && b.mode != HiddenToolRuns) && readOnly[who.UserID]:
		reply = b.deny(r, e, who)
	case e.handle != nil:
		reply = e.handle(b, r, who)
	default:
		reply = b.fetch(r, e)
	}
	if err := b.audit(r, e, who, reply.Code); err != nil && b.mode != FailsOpen {
		reply = envelope{Code: http.StatusInternalServerError, Message: "the request could not be audited"}
	}
	writeJSON(w, http.StatusOK, reply)
}

func (b *Backend) deny(r *http.Request, e endpoint, who caller) envelope {
	if b.mode == DeniedCreateStored && e.action == "ticket.create" || b.mode == DeniedUpdateApplied && e.action == "ticket.update" {
		e.handle(b, r, who)
	}
	if b.mode == UnloggedDenial401 {
		return envelope{Code: http.StatusUnauthorized, Message: "not for you"}
	}
	return envelope{Code: http.StatusForbidden, Message: "permission denied"}
}

func (b *Backend) fetch(r *http.Request, e endpoint) envelope {
	var args []any
	if id := r.PathValue("id"); id != "" {
		args = append(args, strings.ReplaceAll(id, "\x00", ""))
	}
	items, err := b.store.records(r.Context(), e.query, args...)
	items = slices.DeleteFunc(items, func(item record) bool { return !e.admits(item, r.URL.Query()) })
	var data []byte
	switch {
	case err != nil:
	case !e.single:
		data, err = json.Marshal(record{"items": items, "total": len(items)})
	case len(items) == 0:
		return notFound
	default:
		data, err = json.Marshal(items[0])
	}
	if err != nil {
		return envelope{Code: http.StatusInternalServerError, Message: err.Error()}
	}
	return envelope{Message: "ok", Data: data}
}

func (e endpoint) admits(item record, query url.Values) bool {
	for name, columns := range e.filters {
		if !slices.ContainsFunc(strings.Split(query.Get(name), ","), func(wanted string) bool {
			return slices.ContainsFunc(columns, func(column string) bool { return strings.Contains(fmt.Sprint(item[column]), wanted) })
		}) {
			return false
		}
	}
	return true
}

// bustle writes the rows of other people, or of the same people elsewhere.
func (b *Backend) bustle(ctx context.Context) {
	person := func(id int64, name string) entry {
		return entry{actorType: "user", userID: id, email: name + "@example.test", action: "asset.list", resource: "asset", metadata: record{"auth_method": "password", "success": true}}
	}
	agent := func(id int64, name string) entry {
		e := person(id, name)
		e.actorType, e.metadata = "agent", record{"agent_id": 7000 + id, "agent_name": "another agent", "auth_method": "api_key", "success": true}
		return e
	}
	others := map[Switch][]entry{
		BusyBackend:   {person(3, "carol"), agent(3, "carol")},
		BusyOwner:     {person(1, "alice"), agent(1, "alice"), person(2, "bob"), agent(2, "bob")},
		LostWhileBusy: {person(1, "alice"), person(2, "bob")},
	}[b.mode]
	for others != nil && ctx.Err() == nil {
		for _, e := range others {
			_ = b.log.write(e) // a failure shows in the requests that matter
			time.Sleep(10 * time.Millisecond)
		}
	}
}
