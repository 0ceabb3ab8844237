package acceptance

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/internal/host"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// lossy is a proxy that resets three connections in a thousand and answers as many with 502. In half of those cases the request has been carried out.
func lossy(t testing.TB, seed uint64, perThousand int, upstream func(*http.Request) string) string {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 2))
	proxy := proxyTo(t, upstream)
	return listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		n, arrives := random.IntN(1000), random.IntN(2) == 0
		mu.Unlock()
		if n >= 2*perThousand || r.Method == http.MethodGet && r.Header.Get("Accept") == "text/event-stream" {
			proxy.ServeHTTP(w, r)
			return
		}
		if arrives {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
		}
		if n < perThousand {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, "<html>Bad Gateway</html>", http.StatusBadGateway)
	}))
}

func proxyTo(t testing.TB, upstream func(*http.Request) string) *httputil.ReverseProxy {
	machine := context.WithoutCancel(contextOf(t))
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
		return host.Dial(machine, network, address)
	}}
	t.Cleanup(transport.CloseIdleConnections)
	return &httputil.ReverseProxy{Transport: transport, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", strings.TrimPrefix(upstream(r.In), "http://")
		r.Out.Header["X-Forwarded-For"], r.Out.Host = r.In.Header["X-Forwarded-For"], ""
	}}
}

var nights = flag.Int("nights", 20, "how many nights TestHealthyNights runs by each matching")

// The fleet's rows come up to 1.5 s late, one of its tools fails now and then, and other people are at work.
func TestHealthyNights(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	for _, matching := range []history.Matching{history.ByMarker, history.ByKey, history.ByOwner} {
		var red atomic.Int32
		t.Run(string(matching), func(t *testing.T) {
			for night := range uint64(*nights) {
				runOnFakeClock(t, fmt.Sprint(night), func(t *testing.T) {
					if result := oneNight(t, night, matching); result.Verdict != history.Pass {
						red.Add(1)
						t.Log(render(result))
					}
				})
			}
		})
		if t.Logf("by %s, %d of %d nights passed", matching, *nights-int(red.Load()), *nights); int(red.Load()) > 1+*nights/50 {
			t.Error("that is too few")
		}
	}
}

func oneNight(t *testing.T, night uint64, matching history.Matching) *history.Result {
	system := &fleet{night: rand.New(rand.NewPCG(night, 1))}
	url, log := system.start(t)
	busy, stop := context.WithCancel(t.Context())
	defer time.Sleep(2 * time.Second)
	defer stop()
	go func() {
		for random := rand.New(rand.NewPCG(night, 3)); busy.Err() == nil; time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond) {
			system.add(fmt.Sprintf(`{"actor": "p%d", "happened": "vehicle.%s", "went_well": true}`, random.IntN(8), []string{"listed", "fetched", "updated"}[random.IntN(3)]))
		}
	}()
	return runText(t, system.suite(lossy(t, night, 3, func(*http.Request) string { return url }), log, matching), nil)
}

var realNights = flag.Int("real-nights", 0, "how many nights TestRealNights runs")

// TestRealNights has the reference system's own processes behind the lossy proxy, on the real clock. The nights take turns in the matching.
func TestRealNights(t *testing.T) {
	if *realNights == 0 {
		t.Skip("runs with -real-nights N")
	}
	for night := range uint64(*realNights) {
		matching := []history.Matching{history.ByMarker, history.ByKey, history.ByOwner}[night%3]
		t.Run(fmt.Sprint(night, " by ", matching), func(t *testing.T) {
			t.Parallel()
			system := reference(t, demo.Config{Suite: demo.Explore, Fault: "late-rows"})
			if matching != history.ByMarker {
				maps.Copy(system.Env, withoutMarker)
			}
			proxy := lossy(t, night, 3, func(r *http.Request) string { return r.Header.Get("X-Upstream") })
			text := withOneWayToEndKeys(withTools(testkit.Read(t, system.Suite), "search_assets list_tickets get_ticket create_ticket update_ticket delete_ticket"))
			testkit.Write(t, "", system.Suite, strings.NewReplacer(
				"url: ${services.mcp.url}/mcp", "url: "+proxy+"/mcp", `headers: {X-API-Key:`, `headers: {X-Upstream: "${services.mcp.url}", X-API-Key:`,
				"  settle: ${env.AUDIT_SETTLE}\n", "", "      - restart: backend\n", "",
				"key_id: metadata.agent_id", either(matching == history.ByOwner, "key_id: null", "key_id: metadata.agent_id"),
			).Replace(text))
			result := runFile(t, system.Suite, system.Env, verifier.Options{})
			t.Logf("%d calls, %d answers lost", result.Totals.Calls, result.Totals.Lost)
			want(t, result, history.Pass, "")
		})
	}
}

func TestANetworkThatLosesMuchIsNoPass(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		url, log := slowLog{tools: 3}.start(t)
		text := strings.Replace(loggedSuite(lossy(t, 1, 60, func(*http.Request) string { return url }), log, "", "explore: {}"), "key-0123456789, owner: {id: a}", givenKey+", owner: {id: u0}", 1)
		want(t, runText(t, text, nil), history.Inconclusive, "incomplete", "too many to go by the rest", "answers were lost")
	})
}

func TestOnlyAScriptedReadIsMadeAgain(t *testing.T) {
	t.Parallel()
	for tool, verdict := range map[string]history.Verdict{"get": history.Pass, "shell": history.Inconclusive} {
		runOnFakeClock(t, tool, func(t *testing.T) {
			var calls atomic.Int32
			url := scripted(t, legacy, func(w http.ResponseWriter, _ *http.Request, method string, _ gjson.Result) string {
				if method == "tools/call" && calls.Add(1) == 1 {
					w.WriteHeader(http.StatusBadGateway)
				}
				return either(method == "tools/list", `"tools":[`+getTool+","+forbiddenTool+"]", "")
			})
			want(t, runText(t, httpSuite(url, "", "call: "+tool), nil), verdict, either(tool == "get", "", "incomplete"))
			if calls.Load() != either[int32](tool == "get", 2, 1) {
				t.Errorf("it was sent %d times", calls.Load())
			}
		})
	}
}

func TestALateRowIsAFaultOnlyIfTheSuiteSaysSo(t *testing.T) {
	t.Parallel()
	for _, marker := range []bool{true, false} {
		for _, step := range []string{"call: get0", "explore: {burst: 0}"} {
			for _, stated := range []bool{true, false} {
				runOnFakeClock(t, fmt.Sprint(marker, step, stated), func(t *testing.T) {
					text := slowLog{tools: 1, identities: 1, straggler: 9 * time.Second, settle: usualSettle, marker: marker, step: step}.suite(t)
					if stated {
						want(t, runText(t, text, nil), history.Fail, "missing-row")
					} else {
						want(t, runText(t, strings.Replace(text, "settle: 2s, ", "", 1), nil), history.Pass, "", "the slowest took 9")
					}
				})
			}
		}
	}
}

func TestARateLimitThatIsNo429(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		var requests atomic.Int32
		url := scripted(t, legacy, func(w http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
			if strings.HasPrefix(method, "tools/") && requests.Add(1)%3 > 0 {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32000,"message":"slow down"}}`)
			}
			return ""
		})
		// The limit meets keys.refused too, and still is no refusal.
		text := fmt.Sprintf("server: {url: %q, throttled: call.rpc_code == -32000}\nkeys: {refused: '!call.ok'}\n", url)
		want(t, runText(t, text+steps("tools: {names: [get]}", "call: get"), nil), history.Pass, "")
		want(t, runText(t, text+steps("{call: get, outcome: refused}"), nil), history.Fail, "expectation")
	})
}

func TestTwoJobsThatShareAKeyAreInconclusive(t *testing.T) {
	t.Parallel()
	calls := func(tools string) []string {
		return slices.Repeat(strings.Split("call: "+strings.ReplaceAll(tools, " ", ",call: "), ","), 4)
	}
	for name, lists := range map[string][2][]string{"explore": {{"explore: {}"}, {"explore: {}"}}, "scripts": {calls("get0 get1"), calls("get2 get1")}} {
		runOnFakeClock(t, name, func(t *testing.T) {
			url, log := slowLog{tools: 3, lag: 200 * time.Millisecond}.start(t)
			text := fmt.Sprintf(`
server: {url: %q, headers: {X-Key: "${identity.key}"}}
identities: {alice: {key: %s, key_id: k0, owner: {id: u0}}}
audit: {file: %q, columns: {user_id: record.user, key_id: record.key, action: record.tool}}
`, url, givenKey, log)
			var told [2]string
			var jobs sync.WaitGroup
			for job := range 2 {
				jobs.Go(func() {
					time.Sleep(time.Duration(job) * 700 * time.Millisecond)
					result := runText(t, text+steps(lists[job]...), nil)
					if result.Verdict == history.Fail {
						t.Errorf("job %d: %s", job, render(result))
					}
					told[job] = render(result)
				})
			}
			jobs.Wait()
			contains(t, told[0]+told[1], "Something else seems to be using alice's key")
		})
	}
}
