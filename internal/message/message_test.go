package message

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestAMessageIsWordedAfterItWasStored(t *testing.T) {
	cause := Errorf("%s left %s of %s: %w", "get 100%d", New("%d rows", 1), New("%d rows", 1200), io.EOF)
	stored, err := json.Marshal(Sentence(cause).Map(strings.ToUpper))
	testkit.Must(t, err)
	var read Text
	testkit.Must(t, json.Unmarshal(stored, &read))
	chinese := Catalogue{sentence: "%s。", "%s left %s of %s: %w": "%[3]s中%[1]s 留下%[2]s：%[4]s", "%d rows": "%s 条"}
	if got := read.String(); got != "GET 100%D left 1 row of 1200 rows: EOF." || !errors.Is(cause, io.EOF) {
		t.Errorf("got %s", got)
	}
	if got := chinese.Word(read); got != "1200 条中GET 100%D 留下1 条：EOF。" {
		t.Errorf("got %s", got)
	}
}
