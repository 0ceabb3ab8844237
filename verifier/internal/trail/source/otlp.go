package source

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// exports turns OTLP requests into records.
type exports struct {
	mu sync.Mutex
	// seen has the spans so far: an exporter sends a batch again if it missed our answer.
	seen map[string]bool
}

func (e *exports) decode(r *http.Request, body []byte) (records []string, err error) {
	unmarshal, id := proto.UnmarshalOptions{RecursionLimit: nesting.Limit}.Unmarshal, hex.EncodeToString
	if !isProtobuf(r) {
		// OTLP's JSON has ids in hex, where protobuf's has base64. Encoding them again gives the digits back.
		unmarshal, id = protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: nesting.Limit}.Unmarshal, base64.StdEncoding.EncodeToString
	}
	stamp := func(nanos uint64) string { return time.Unix(0, int64(nanos)).UTC().Format(time.RFC3339Nano) }
	var spans trace.TracesData
	var entries logs.LogsData
	switch path := strings.TrimSuffix(r.URL.Path, "/"); {
	case strings.HasSuffix(path, "/traces"):
		err = unmarshal(body, &spans)
	case strings.HasSuffix(path, "/logs"):
		err = unmarshal(body, &entries)
	case strings.HasSuffix(path, "/metrics"):
	default:
		// An exporter that is given an address for one signal adds no path. Only one kind can be read from the body.
		if unmarshal(body, &spans) != nil || len(spans.ResourceSpans) == 0 {
			spans.Reset()
			err = unmarshal(body, &entries)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("an export is not OTLP: %w", err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, resource := range spans.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				if key := string(s.TraceId) + string(s.SpanId); !e.seen[key] {
					e.seen[key] = true
					records = append(records, expr.JSON(map[string]any{
						"signal": "span", "name": s.Name, "time": stamp(s.StartTimeUnixNano), "trace_id": id(s.TraceId), "span_id": id(s.SpanId),
						"kind": word(s.Kind.String()), "status": word(s.Status.GetCode().String()), "message": s.Status.GetMessage(),
						"attributes": attributes(s.Attributes), "resource": attributes(resource.Resource.GetAttributes()), "events": events(s.Events), "links": links(s.Links, id),
					}))
				}
			}
		}
	}
	// A log has no id. The same one twice in a batch is a fault to find, and the same batch twice is a retry.
	batch := fmt.Sprint(sha256.Sum256(body))
	if e.seen[batch] {
		return records, nil
	}
	e.seen[batch] = true
	for _, resource := range entries.ResourceLogs {
		for _, scope := range resource.ScopeLogs {
			for _, l := range scope.LogRecords {
				records = append(records, expr.JSON(map[string]any{
					"signal": "log", "name": l.EventName, "time": stamp(cmp.Or(l.TimeUnixNano, l.ObservedTimeUnixNano)), "trace_id": id(l.TraceId),
					"severity": l.SeverityText, "body": value(l.Body), "attributes": attributes(l.Attributes), "resource": attributes(resource.Resource.GetAttributes()),
				}))
			}
		}
	}
	return records, nil
}

// word makes SPAN_KIND_SERVER into server.
func word(constant string) string {
	return strings.ToLower(constant[strings.LastIndex(constant, "_")+1:])
}

func events(list []*trace.Span_Event) []any {
	all := []any{}
	for _, event := range list {
		all = append(all, map[string]any{"name": event.Name, "attributes": attributes(event.Attributes)})
	}
	return all
}

func links(list []*trace.Span_Link, id func([]byte) string) []any {
	all := []any{}
	for _, link := range list {
		all = append(all, map[string]any{"trace_id": id(link.TraceId), "span_id": id(link.SpanId)})
	}
	return all
}

func attributes(pairs []*common.KeyValue) map[string]any {
	object := map[string]any{}
	for _, pair := range pairs {
		object[pair.Key] = value(pair.Value)
	}
	return object
}

func value(v *common.AnyValue) any {
	switch v.GetValue().(type) {
	case *common.AnyValue_BoolValue:
		return v.GetBoolValue()
	case *common.AnyValue_IntValue:
		return v.GetIntValue()
	case *common.AnyValue_DoubleValue:
		return expr.JSONOrText(fmt.Sprint(v.GetDoubleValue()))
	case *common.AnyValue_BytesValue:
		return hex.EncodeToString(v.GetBytesValue())
	case *common.AnyValue_KvlistValue:
		return attributes(v.GetKvlistValue().GetValues())
	case *common.AnyValue_ArrayValue:
		list := []any{}
		for _, item := range v.GetArrayValue().GetValues() {
			list = append(list, value(item))
		}
		return list
	}
	return v.GetStringValue()
}
