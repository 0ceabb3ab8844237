package securitycenter

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/mcpverify/mcpverify/internal/textfile"
)

func (e entry) record(at string) record {
	actor := record{"type": e.actorType}
	if e.userID != 0 {
		actor["id"], actor["email"] = e.userID, e.email
	}
	return record{"ts": at, "actor": actor, "action": e.action, "resource": e.resource, "context": e.metadata}
}

// copyOut writes rows to the mirror: stdout, a URL, one that ends in /v1/logs for OTLP, or a file.
func (l *auditLog) copyOut(ctx context.Context, rows []record) error {
	if l.mirror == "" {
		return nil
	}
	var body bytes.Buffer
	var exported []record
	for _, row := range rows {
		line, _ := json.Marshal(row) // its metadata has been marshalled before
		fmt.Fprintf(&body, "INFO request served\n%s\n", line)
		exported = append(exported, record{"body": record{"stringValue": string(line)}})
	}
	if strings.HasSuffix(l.mirror, "/v1/logs") {
		body.Reset()
		_ = json.NewEncoder(&body).Encode(record{"resourceLogs": []record{{"scopeLogs": []record{{"logRecords": exported}}}}}) // texts always marshal
	}
	switch {
	case l.mirror == "stdout":
		_, err := body.WriteTo(l.part.Stdout)
		return err
	case strings.HasPrefix(l.mirror, "http://"):
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.mirror, &body)
		if err != nil {
			return err
		}
		response, err := l.client.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	return textfile.Write(l.mirror, body.String(), os.O_APPEND, 0o600)
}

// listAudit gives a page of the rows above an id.
func (b *Backend) listAudit(w http.ResponseWriter, r *http.Request) {
	after, _ := strconv.ParseInt(r.URL.Query().Get("after"), 10, 64) // none is 0
	rows, err := b.store.records(r.Context(), "SELECT * FROM audit_logs WHERE id > ? ORDER BY id LIMIT 100", after)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	for i, row := range rows {
		rows[i] = record{
			"id": row["id"], "ts": row["created_at"], "actor": record{"type": row["actor_type"], "id": row["actor_user_id"], "email": row["actor_email"]},
			"action": row["action"], "resource": row["resource_type"], "context": row["metadata"],
		}
	}
	writeJSON(w, http.StatusOK, record{"items": rows})
}
