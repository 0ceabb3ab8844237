package session

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func messages(t *testing.T, stream io.Reader) (text string, seen []string) {
	t.Helper()
	passed, err := io.ReadAll(&events{ReadCloser: io.NopCloser(stream), guard: new(Guard), watch: func(frame string) { seen = append(seen, frame) }})
	if err != nil {
		t.Fatal(err)
	}
	return string(passed), seen
}

const sampleStream = "event: message\r\ndata: {\r\ndata:}\r\n\r\nevent: ping\ndata: 1\n\nid: 7\ndata: 2\n\ndata: cut off"

func TestOnlyWholeMessageEventsAreWatched(t *testing.T) {
	if _, seen := messages(t, strings.NewReader(sampleStream)); !slices.Equal(seen, []string{"{\n}", "2"}) {
		t.Errorf("saw %q", seen)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add(sampleStream)
	f.Fuzz(func(t *testing.T, stream string) {
		passed, whole := messages(t, strings.NewReader(stream))
		if _, piecemeal := messages(t, iotest.OneByteReader(strings.NewReader(stream))); passed != stream || !slices.Equal(whole, piecemeal) {
			t.Errorf("read at once it gives %q, and byte by byte %q", whole, piecemeal)
		}
	})
}
