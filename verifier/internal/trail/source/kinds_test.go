package source

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

func TestEachKindHasItsKeyInTheSuite(t *testing.T) {
	var keys []string
	for field := range reflect.TypeFor[suite.Audit]().Fields() {
		if key := field.Tag.Get("key"); field.Tag.Get("source") != "" && key != "dsn" { // the package audit reads tables
			if keys = append(keys, key); !strings.Contains(testkit.Read(t, "../../../../docs", "sources.md"), "`"+key) {
				t.Errorf("docs/sources.md does not mention %s", key)
			}
		}
	}
	if known := slices.Sorted(maps.Keys(kinds)); !slices.Equal(slices.Sorted(slices.Values(keys)), known) {
		t.Errorf("the keys of suite.Audit with the tag source are %v, and the kinds %v", keys, known)
	}
}
