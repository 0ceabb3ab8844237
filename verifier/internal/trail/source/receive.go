package source

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/host"
	"github.com/mcpverify/mcpverify/internal/nesting"
)

// maxBody is the size of the largest request to a receiver, unpacked.
const maxBody = 16 << 20

// Listen listens on loopback for a webhook's posts or for OTLP's exports. It returns its URL, or "" if the source has no receiver.
func (s *Spool) Listen(ctx context.Context) (url string, stop func(), _ error) {
	receiver := cmp.Or(s.Webhook, s.OTLP)
	if receiver == nil {
		return "", func() {}, nil
	}
	listener, err := host.Listen(ctx, fmt.Sprint("127.0.0.1:", receiver.Port))
	if err != nil {
		return "", nil, fmt.Errorf("cannot listen for audit records: %w", err)
	}
	exported := &exports{seen: map[string]bool{}}
	server := &http.Server{ReadTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	server.Handler = http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == "PRI" { // how HTTP/2 begins without TLS
			s.put(nil, errors.New("an exporter has connected over gRPC, which is not received; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf for it"))
		}
		if r.Method != http.MethodPost && r.Method != http.MethodPut {
			return
		}
		body, err := unpack(r)
		var records []string
		if err == nil && s.OTLP != nil {
			records, err = exported.decode(r, body)
		} else if err == nil {
			records = split(string(body))
		}
		if err != nil {
			s.put(nil, err)
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if len(records) > 0 {
			s.put([]byte(strings.Join(records, "\n")+"\n"), nil)
		}
		if w.Header().Set("Content-Type", "application/x-protobuf"); !isProtobuf(r) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, "{}") // a sender that hung up needs no answer
		}
	}))
	return "http://" + listener.Addr().String(), host.Serve(server, listener), nil
}

func isProtobuf(r *http.Request) bool {
	return strings.Contains(r.Header.Get("Content-Type"), "protobuf")
}

func unpack(r *http.Request) (body []byte, err error) {
	var content io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		if content, err = gzip.NewReader(r.Body); err != nil {
			return nil, err
		}
	}
	if body, err = io.ReadAll(io.LimitReader(content, maxBody+1)); len(body) > maxBody {
		return nil, fmt.Errorf("a request is larger than the limit of %d MiB", maxBody>>20)
	}
	return body, err
}

// split returns the lines of a text that is one record, an array of them, or lines.
func split(text string) (records []string) {
	if text = strings.TrimPrefix(text, "\ufeff"); !nesting.Valid(text) {
		return slices.DeleteFunc(strings.Split(strings.ReplaceAll(text, "\r", ""), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	}
	for _, item := range gjson.Parse(text).Array() {
		if item.Type == gjson.String {
			records = append(records, strings.ReplaceAll(item.Str, "\n", " "))
		} else {
			records = append(records, item.Get("@ugly").Raw)
		}
	}
	return records
}
