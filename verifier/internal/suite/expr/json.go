package expr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/mcpverify/mcpverify/internal/nesting"
)

// ParseJSON decodes JSON for use in a scope. Integers stay integers, so that
// an id above 2^53 keeps its value.
func ParseJSON(text []byte) (value any, ok bool) {
	if nesting.TooDeep(text) || !json.Valid(text) {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, false
	}
	return ReplaceLeaves(value, exactNumber), true
}

// JSONOrText is text parsed as JSON or, where it is not JSON, the text itself.
func JSONOrText(text string) any {
	if value, ok := ParseJSON([]byte(text)); ok {
		return value
	}
	return text
}

// ReplaceLeaves replaces, in place, each value of type T in a JSON value.
func ReplaceLeaves[T any](value any, replace func(T) any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = ReplaceLeaves(item, replace)
		}
	case []any:
		for i, item := range v {
			v[i] = ReplaceLeaves(item, replace)
		}
	case T:
		return replace(v)
	}
	return value
}

func exactNumber(number json.Number) any {
	if n, err := number.Int64(); err == nil {
		return n
	}
	if n, err := strconv.ParseUint(string(number), 10, 64); err == nil {
		return n
	}
	f, _ := number.Float64() // out of range gives ±Inf, which compares as it should
	return f
}

// Text writes a string as it is and any other value as JSON.
func Text(value any) string {
	if s, ok := value.(string); ok {
		return s
	}
	return JSON(value)
}

// JSON writes a value as compact JSON with sorted keys.
func JSON(value any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Sprint(value) // NaN or Inf
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func toJSON(value ref.Val) any {
	switch v := value.(type) {
	case types.Null:
		return nil
	case types.Timestamp:
		return v.Format(time.RFC3339Nano)
	case types.Duration:
		return v.String()
	case types.Bytes:
		return string(v)
	case *types.Optional:
		if !v.HasValue() {
			return nil
		}
		return toJSON(v.GetValue())
	case traits.Mapper:
		object := map[string]any{}
		for it := v.Iterator(); it.HasNext() == types.True; {
			key := it.Next()
			object[Text(toJSON(key))] = toJSON(v.Get(key))
		}
		return object
	case traits.Lister:
		list := []any{}
		for it := v.Iterator(); it.HasNext() == types.True; {
			list = append(list, toJSON(it.Next()))
		}
		return list
	}
	return value.Value()
}
