package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"
)

// abandoned is closed at the second Ctrl-C, which ends the clean-up that the first began.
var abandoned = make(chan struct{})

// sameKeystroke is how soon a second signal is taken for a copy of the first: wrappers such as npx pass on the Ctrl-C that we got too.
const sameKeystroke = 100 * time.Millisecond

// onSignals returns a context that ends at the first signal. Further SIGTERMs are swallowed, since
// job runners send them unattended, and a clean-up that is cut short leaves keys live.
func onSignals() (context.Context, context.CancelFunc) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		if <-signals == os.Interrupt && term.IsTerminal(int(os.Stderr.Fd())) {
			fmt.Fprintln(os.Stderr, "\nCleaning up. Press Ctrl-C again to stop at once.")
		}
		first := time.Now()
		cancel()
		for s := range signals {
			if s == os.Interrupt && time.Since(first) > sameKeystroke {
				close(abandoned)
				return
			}
		}
	}()
	return ctx, cancel
}
