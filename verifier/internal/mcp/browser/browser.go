// Package browser drives pages in headless Chromium: their WebMCP tools, and
// what a person sees and does on them.
package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"sync"

	"github.com/chromedp/chromedp"

	"github.com/mcpverify/mcpverify/internal/proc"
)

// A Browser is one Chromium, which is started when the first page is opened.
type Browser struct {
	path string

	mu   sync.Mutex
	root context.Context
	stop func()
}

// New returns a browser that has not been started. An empty path means
// MCPVERIFY_CHROMIUM or, without that, one that is found on PATH.
func New(path string, env map[string]string) *Browser {
	return &Browser{path: cmp.Or(path, env["MCPVERIFY_CHROMIUM"])}
}

func (b *Browser) start(ctx context.Context) (context.Context, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.root != nil {
		return b.root, nil
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ModifyCmdFunc(proc.Isolate), chromedp.WindowSize(1280, 800),
		chromedp.Flag("enable-features", "WebMCP"), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
	)
	if b.path != "" {
		options = append(options, chromedp.ExecPath(b.path))
	}
	// The browser outlives ctx, since it may be needed to revoke keys after Ctrl-C.
	allocator, release := chromedp.NewExecAllocator(context.WithoutCancel(ctx), options...)
	root, cancel := chromedp.NewContext(allocator, chromedp.WithErrorf(func(string, ...any) {}))
	keep := context.AfterFunc(ctx, cancel)
	if err := chromedp.Do(root); !keep() || err != nil {
		cancel()
		release()
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("there is no Chromium at %s; install it, or set MCPVERIFY_CHROMIUM to its path", cmp.Or(b.path, "any of the usual places"))
		}
		return nil, fmt.Errorf("cannot start Chromium: %w", cmp.Or(ctx.Err(), err))
	}
	b.root, b.stop = root, func() {
		proc.KillGroup(chromedp.FromContext(root).Browser.Process())
		cancel()
		release()
	}
	return root, nil
}

// Close ends Chromium, if it was started, with all its processes.
func (b *Browser) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.root != nil {
		b.stop()
		b.root = nil
	}
}
