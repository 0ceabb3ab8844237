package securitycenter

import (
	"embed"
	"html/template"
	"net/http"
	"sync"
)

//go:embed web/*.html
var webFiles embed.FS

var pages = sync.OnceValue(func() *template.Template { return template.Must(template.ParseFS(webFiles, "web/*.html")) })

func (b *Backend) routePages(mux *http.ServeMux) {
	mux.HandleFunc("GET /assets", func(w http.ResponseWriter, _ *http.Request) {
		render(w, "assets.html", struct{ TestTool, Stale bool }{b.mode == TestTool, b.mode == StalePage})
	})
	mux.HandleFunc("GET /keys", b.asAdmin(func(w http.ResponseWriter, r *http.Request) { b.keysPage(w, r, issuedKey{}, nil) }))
	mux.HandleFunc("POST /keys", b.asAdmin(func(w http.ResponseWriter, r *http.Request) {
		if id := r.FormValue("revoke"); id != "" {
			b.keysPage(w, r, issuedKey{}, b.revokeKey(r.Context(), id))
			return
		}
		issued, err := b.issueKey(r.Context(), r.FormValue("user"), r.FormValue("name"))
		b.keysPage(w, r, issued, err)
	}))
}

func (b *Backend) keysPage(w http.ResponseWriter, r *http.Request, issued issuedKey, err error) {
	page := struct {
		Issued issuedKey
		Users  []record
		Keys   []caller
	}{Issued: issued}
	if err == nil {
		page.Users, err = b.store.records(r.Context(), "SELECT id, email FROM users ORDER BY id")
	}
	if err == nil {
		err = b.store.db.SelectContext(r.Context(), &page.Keys, b.store.statement(selectKeys+" ORDER BY k.id"))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	render(w, "keys.html", page)
}

func render[T any](w http.ResponseWriter, name string, page T) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = pages().ExecuteTemplate(w, name, page) // a browser that hung up needs no page
}
