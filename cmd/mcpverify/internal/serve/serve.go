// Package serve is the nightly service: a schedule, a status page, a JSON API
// and metrics, over an archive of runs.
package serve

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/archive"
)

// Config says where to listen and when to run.
type Config struct {
	Listen string
	// Schedule is a cron expression; without one, suites run only on request.
	Schedule string
	// Token, if set, guards everything but /healthz.
	Token string
}

type service struct {
	Config
	archive  *archive.Archive
	schedule cron.Schedule
	// public is where people reach the service. Its path is the prefix of ours.
	public *url.URL
	// life bounds the runs, which outlast the requests that start them.
	life context.Context
}

// Serve serves until the context ends, and then waits for runs to clean up.
func Serve(ctx context.Context, runs *archive.Archive, config Config, listening func(url string)) error {
	s := &service{Config: config, archive: runs, life: ctx}
	if config.Schedule != "" {
		var err error
		if s.schedule, err = parseSchedule(config.Schedule); err != nil {
			return fmt.Errorf(`the schedule is not a cron expression such as "0 2 * * *": %w`, err)
		}
	}
	var err error
	if s.public, err = url.Parse(runs.PublicURL); err != nil || runs.PublicURL != "" && (s.public.Host == "" || config.Token == "") {
		return errors.New("--public-url takes a whole URL, and needs a token in MCPVERIFY_TOKEN")
	}
	if host, _, err := net.SplitHostPort(config.Listen); err == nil && !isLoopback(host) && config.Token == "" {
		return fmt.Errorf("%s can be reached from other machines, so it needs a token: set MCPVERIFY_TOKEN, or listen on 127.0.0.1", config.Listen)
	}
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return err
	}
	runs.CleanUp(ctx)
	listening("http://" + listener.Addr().String())
	defer runs.Wait()
	if s.schedule != nil {
		clock := cron.New()
		clock.Schedule(s.schedule, cron.FuncJob(s.runAll))
		clock.Start()
		defer func() { <-clock.Stop().Done() }()
	}
	server := &http.Server{Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() }) // no request holds anything that could be lost
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// runAll runs the suites one after another, since they may share keys or a backend.
func (s *service) runAll() {
	for _, suite := range s.archive.All() {
		if _, done, err := s.archive.Start(s.life, suite); err == nil {
			<-done
		}
	}
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return host == "localhost" || err == nil && address.IsLoopback()
}

func (s *service) handler() http.Handler {
	private := http.NewServeMux()
	private.HandleFunc("GET /{$}", s.page)
	private.HandleFunc("POST /suites/{suite}/runs", s.withSuite(s.startFromPage))
	private.HandleFunc("GET /suites/{suite}/runs", s.withSuite(s.runsPage))
	private.HandleFunc("GET /suites/{suite}/runs/{run}/{file}", s.withSuite(s.file))
	private.HandleFunc("GET /api/suites", s.listSuites)
	private.HandleFunc("GET /api/suites/{suite}/runs", s.withSuite(s.listRuns))
	private.HandleFunc("POST /api/suites/{suite}/runs", s.withSuite(s.start))
	private.HandleFunc("GET /api/suites/{suite}/runs/{run}", s.withSuite(s.result))
	private.Handle("GET /metrics", s.metrics())
	all := http.NewServeMux()
	all.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]string{"status": "ok"})
	})
	protection := http.NewCrossOriginProtection()
	_ = protection.AddTrustedOrigin(s.public.Scheme + "://" + s.public.Host) // there need be none
	all.Handle("/", s.guard(protection.Handler(private)))
	if s.public.Path == "" {
		return all
	}
	// A proxy may strip the prefix, or pass it on.
	outer := http.NewServeMux()
	outer.Handle(s.public.Path+"/", http.StripPrefix(s.public.Path, all))
	outer.Handle("/", all)
	return outer
}

func (s *service) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'; connect-src 'self'; script-src "+refreshHash())
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = r.Host
		}
		// A browser asks for Basic credentials by itself; the token is the password.
		_, token, basic := r.BasicAuth()
		if scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " "); !basic && strings.EqualFold(scheme, "Bearer") {
			token = strings.TrimSpace(credential)
		} else if !basic {
			token = r.Header.Get("Authorization")
		}
		switch {
		case s.Token == "" && !isLoopback(host):
			// Another site can point a name of its own at 127.0.0.1, and then counts as our origin.
			refuse(w, http.StatusForbidden, "without a token, this service answers only as localhost")
		case s.Token != "" && subtle.ConstantTimeCompare([]byte(token), []byte(s.Token)) != 1:
			h.Set("WWW-Authenticate", `Basic realm="mcpverify: the token is the password"`)
			refuse(w, http.StatusUnauthorized, "this needs the token in MCPVERIFY_TOKEN: in a browser, give any user name and the token as the password; otherwise send Authorization: Bearer TOKEN")
		default:
			next.ServeHTTP(w, r)
		}
	})
}
