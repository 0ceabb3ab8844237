package wiretap

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAClientThatDoesNotReadHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unread, out := io.Pipe()
		defer unread.Close()
		o, frame := newOutbox(out), strings.Repeat("x", maxBacklog/4)
		for i := range 6 {
			select {
			case <-o.full:
				t.Fatalf("it is full after %d frames", i)
			default:
				o.put(frame)
			}
		}
		<-o.full
		o.close()
	})
}
