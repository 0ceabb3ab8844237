package serve

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/archive"
	"github.com/mcpverify/mcpverify/verifier/history"
)

func (s *service) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	for _, suite := range s.archive.All() {
		gauge := func(name, help string, labels prometheus.Labels, value func(latest archive.Run, runs []archive.Run) float64) {
			labels["suite"] = suite.Name
			registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "mcpverify", Name: name, Help: help, ConstLabels: labels}, func() float64 {
				runs, _ := suite.Runs()
				if len(runs) == 0 {
					return 0
				}
				return value(runs[len(runs)-1], runs)
			}))
		}
		for _, verdict := range []history.Verdict{history.Pass, history.Fail, history.Inconclusive} {
			gauge("verdict", "1 for the verdict of the latest run, 0 for the others.", prometheus.Labels{"verdict": verdict.String()},
				func(latest archive.Run, _ []archive.Run) float64 {
					if latest.Verdict == verdict {
						return 1
					}
					return 0
				})
		}
		gauge("last_run_timestamp_seconds", "When the latest run started, or 0.", prometheus.Labels{},
			func(latest archive.Run, _ []archive.Run) float64 { return float64(latest.Started.Unix()) })
		gauge("last_pass_timestamp_seconds", "When the latest passing run started, or 0.", prometheus.Labels{},
			func(_ archive.Run, runs []archive.Run) float64 {
				return float64(max(0, archive.LastPass(runs).Started.Unix()))
			})
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
