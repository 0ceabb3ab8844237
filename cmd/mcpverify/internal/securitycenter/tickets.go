package securitycenter

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// The ticket desk is the part of the reference system that has tenants, roles and
// writes. Only a server that is started in full offers it.

var (
	tenantOf = map[int64]string{1: "north", 2: "north", 3: "south"}
	readOnly = map[int64]bool{2: true}
)

// reportTime is how long the slow tool takes.
const reportTime = 150 * time.Millisecond

type ticket struct {
	ID       string `json:"id"`
	Title    string `json:"title"`
	tenant   string
	Priority string `json:"priority,omitempty"`
}

func firstTickets() []ticket {
	return []ticket{{"T-1", "升级 OpenSSL", "north", ""}, {"T-2", "关闭 SSH 端口", "north", ""}, {"T-3", "轮换证书", "south", ""}, {"T-4", "复核防火墙", "south", ""}}
}

var deskEndpoints = []endpoint{
	{path: "/tickets", action: "ticket.list", resource: "ticket", handle: (*Backend).listTickets},
	{path: "/tickets/{id}", action: "ticket.get", resource: "ticket", handle: (*Backend).getTicket},
	{method: http.MethodPost, path: "/tickets", action: "ticket.create", resource: "ticket", handle: (*Backend).createTicket},
	{method: http.MethodDelete, path: "/tickets/{id}", action: "ticket.delete", resource: "ticket", handle: (*Backend).deleteTicket},
	{method: http.MethodPut, path: "/tickets/{id}", action: "ticket.update", resource: "ticket", handle: (*Backend).updateTicket},
	{path: "/export", action: "ticket.export", resource: "ticket", handle: (*Backend).listTickets},
	{path: "/comments/{id}", action: "comment.list", resource: "ticket", handle: (*Backend).getTicket},
	{path: "/time", action: "time.read", resource: "clock", query: "SELECT 'UTC' AS zone", single: true},
	{path: "/report", action: "report.build", resource: "report", handle: (*Backend).buildReport},
	{path: "/scanner", action: "scanner.check", resource: "scanner", query: "SELECT 1 AS ok", single: true},
	{path: "/policy", action: "policy.read", resource: "policy", query: "SELECT 30 AS days_to_fix", single: true},
	{path: "/", action: "route.unknown", resource: "route", handle: func(*Backend, *http.Request, caller) envelope { return notFound }},
	{path: "/rejected", action: "call.reject", resource: "tool", handle: func(*Backend, *http.Request, caller) envelope {
		return envelope{Code: http.StatusBadRequest, Message: "invalid arguments"}
	}},
}

var ticketID = param{name: "ticket_id", description: "工单编号", required: true}

var deskTools = []tool{
	{"list_tickets", "列出本租户的工单", "/tickets", []param{{name: "status", description: "状态", schema: `{"enum": ["open", "closed", "archived"]}`}}},
	{"get_ticket", "查看一张工单", "/tickets/{ticket_id}", []param{ticketID}},
	{"create_ticket", "新建工单", "POST /tickets", []param{{name: "title", description: "标题", required: true}, {name: "user_id", description: "负责人"}}},
	{"delete_ticket", "删除工单", "DELETE /tickets/{ticket_id}", []param{ticketID}},
	{"update_ticket", "修改工单的优先级", "PUT /tickets/{ticket_id}", []param{ticketID, {name: "priority", required: true, schema: `{"enum": ["low", "high", "urgent"]}`}}},
	{"export_tickets", "导出工单", "/export", nil},
	{"list_comments", "列出工单的评论", "/comments/{ticket_id}", []param{ticketID, {name: "page", required: true, schema: `{"type": "integer"}`}}},
	{"get_time_zone", "查看服务器的时区", "/time", nil},
	{"build_report", "生成汇总报告", "/report", nil},
	{"check_scanner", "检查扫描账号", "/scanner", []param{{name: "password", description: "扫描账号的口令"}, {name: "cookie", description: "会话"}, {name: "params", schema: `{
		"type": "object", "required": ["host"],
		"properties": {"host": {"type": "string"}, "login": {"anyOf": [{"type": "null"}, {"properties": {"user": {"type": "string"}, "password": {"type": "string"}}}]}}}`}}},
}

var notFound = envelope{Code: http.StatusNotFound, Message: "not found"}

func succeed[T any](value T) envelope {
	data, _ := json.Marshal(value) // texts always marshal
	return envelope{Message: "ok", Data: data}
}

func (b *Backend) listTickets(_ *http.Request, who caller) envelope {
	b.mu.Lock()
	defer b.mu.Unlock()
	return succeed(record{"tickets": slices.DeleteFunc(slices.Clone(b.tickets), func(t ticket) bool { return t.tenant != tenantOf[who.UserID] && b.mode != ListsAllTenants })})
}

func (b *Backend) find(r *http.Request, who caller) int {
	return slices.IndexFunc(b.tickets, func(t ticket) bool {
		return t.ID == r.PathValue("id") && (t.tenant == tenantOf[who.UserID] || b.mode == OpenTenants)
	})
}

func (b *Backend) getTicket(r *http.Request, who caller) envelope {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := b.find(r, who); i >= 0 {
		return succeed(b.tickets[i])
	}
	return notFound
}

func (b *Backend) createTicket(r *http.Request, who caller) envelope {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastTicket++
	t := ticket{fmt.Sprint("T-", 100+b.lastTicket), r.URL.Query().Get("title"), tenantOf[who.UserID], ""}
	b.tickets = append(b.tickets, t)
	return succeed(t)
}

func (b *Backend) updateTicket(r *http.Request, who caller) envelope {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := b.find(r, who)
	if i < 0 {
		return notFound
	}
	b.tickets[i].Priority = r.URL.Query().Get("priority")
	return succeed(b.tickets[i])
}

func (b *Backend) deleteTicket(r *http.Request, who caller) envelope {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := b.find(r, who)
	if i < 0 {
		return notFound
	}
	if b.tickets = slices.Delete(b.tickets, i, i+1); b.mode == DeleteCascades {
		if err := b.store.exec(r.Context(), "DELETE FROM audit_logs WHERE resource_type = 'ticket' AND action = 'ticket.create'"); err != nil {
			return envelope{Code: http.StatusInternalServerError, Message: err.Error()}
		}
	}
	return succeed(record{"deleted": true})
}

func (b *Backend) buildReport(*http.Request, caller) envelope {
	time.Sleep(reportTime)
	return succeed(record{"open": 2})
}

// routeSwitches serves what an administrator can turn off and on again: a person, and the audit store.
func (b *Backend) routeSwitches(mux *http.ServeMux) {
	mux.HandleFunc("GET "+api+"/may-export", func(w http.ResponseWriter, r *http.Request) {
		var user int64
		_ = b.store.db.GetContext(r.Context(), &user, b.store.statement("SELECT user_id FROM api_keys WHERE key_hash = ?"), hash(r.Header.Get("X-API-Key"))) // a list is open to all
		var answer envelope
		if readOnly[user] {
			answer.Code = http.StatusForbidden
		}
		writeJSON(w, http.StatusOK, answer)
	})
	for method, on := range map[string]bool{http.MethodPut: true, http.MethodDelete: false} {
		mux.HandleFunc(method+" "+api+"/audit-outage", b.asAdmin(func(http.ResponseWriter, *http.Request) { b.log.down.Store(on) }))
		mux.HandleFunc(method+" "+api+"/disabled-users/{id}", b.asAdmin(func(_ http.ResponseWriter, r *http.Request) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.disabled[r.PathValue("id")] = on
		}))
	}
}
