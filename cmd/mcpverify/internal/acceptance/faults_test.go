package acceptance

import (
	"cmp"
	"fmt"
	"html/template"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	sc "github.com/mcpverify/mcpverify/cmd/mcpverify/internal/securitycenter"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var realKey = regexp.MustCompile(`sc_[a-z2-7]{26}`)

// alsoBreaks lists the further rules that a fault breaks by its nature.
var alsoBreaks = map[string]string{
	"phase4 test-tool":           "expectation tool-drift", // the list is neither the 14 names nor the locked one
	"phase4 stale-key-id":        "extra-row",              // a failed call needs no row, so its row under the other key is left over
	"load revoked-as-user":       "wrong-time",             // the row is dated ahead, so that the test need not wait
	"webmcp test-tool":           "tool-drift",
	"phase4 missing-tool":        "tool-drift",
	"phase4 english-description": "tool-drift",
}

// failsItem names, for each checklist item that needs no model, a fault that must fail it.
var failsItem = map[sc.Switch]string{
	sc.MissingTool: "A1", sc.ForwardsQ: "A2", sc.StartsWithoutKey: "A3", sc.BadKeyUnclear: "A4", sc.NoArgumentCheck: "A5",
	"broken-client-config": "2.1.1", sc.EnglishDescription: "2.1.2", sc.AcceptsShortKey: "2.1.3", sc.AlteredData: "2.3.2",
	sc.ServiceAccount: "2.4.1", sc.KeyCache: "2.4.2", "committed-key": "2.5.1",
}

// A trial is one row of the table of variants, on one suite.
type trial struct {
	demo.Variant
	suite string
}

func (tr trial) String() string { return tr.suite + " " + cmp.Or(string(tr.Name), "plain") }

// trials lists the plain system on each suite, and then each variant on each suite that shows it.
func trials() (list []trial) {
	plain := demo.Variant{Suites: []string{demo.Phase4, demo.Explore, demo.Load, demo.WebMCP}}
	for _, v := range append([]demo.Variant{plain}, demo.Variants...) {
		for _, suite := range v.ShownBy() {
			list = append(list, trial{v, suite})
		}
	}
	return list
}

// A setting says how a trial is run.
type setting struct {
	db        func(testing.TB) string
	variables map[string]string
	// realProcesses runs the healthy system as whole processes, which shows that the table is about the real programs.
	realProcesses bool
	// evidence has the run write its folder, which is then checked too.
	evidence bool
	// renamed replaces every name that the verifier sees, except those of secrets.
	renamed bool
	// tools has, by trial, the only ones that explore is to call.
	tools map[string]string
}

func embedded(testing.TB) string { return "embedded" }

func runTrials(t *testing.T, s setting, include func(trial) bool) {
	t.Parallel()
	db := s.db(t)
	for _, tr := range trials() {
		if !include(tr) {
			continue
		}
		t.Run(tr.String(), func(t *testing.T) {
			t.Parallel()
			switch tr.suite {
			case demo.WebMCP:
				needChromium(t)
			case demo.Phase4:
				testkit.Program(t, "git")
			}
			if tr.suite == demo.WebMCP || tr.Name == "" && s.realProcesses {
				tr.run(t, db, s)
			} else {
				onFakeClock(t, func(t *testing.T) { tr.run(t, db, s) })
			}
		})
	}
}

func named(names ...string) func(trial) bool {
	return func(tr trial) bool { return slices.Contains(names, tr.String()) }
}

// run gives the verifier nothing but the suite and its variables.
func (tr trial) run(t *testing.T, db string, s setting) {
	t.Helper()
	system := reference(t, demo.Config{Suite: tr.suite, Fault: string(tr.Name), DB: db})
	maps.Copy(system.Env, s.variables)
	if tr.suite == demo.Explore && tr.Name != "" {
		text := withTools(testkit.Read(t, system.Suite), cmp.Or(s.tools[tr.String()], fewerTools))
		if !slices.Contains([]sc.Switch{sc.OldKeyOutlives, sc.ExpiredWorks, sc.SetUpRows, sc.LoggedGrace}, tr.Name) {
			text = withOneWayToEndKeys(text)
		}
		testkit.Write(t, "", system.Suite, text)
	}
	if s.renamed {
		testkit.Write(t, "", system.Suite, withRandomNames(t, testkit.Read(t, system.Suite)))
	}
	var options verifier.Options
	if s.evidence {
		options.Out = filepath.Join(t.TempDir(), "run")
	}
	result := runFile(t, system.Suite, system.Env, options)
	// Without names, explore finds no ids for some reads. It must then say that they are not covered.
	if s.renamed && tr.Rule != "" && result.Verdict == history.Pass && needsIDs[tr.Name] != "" {
		contains(t, render(result), referenceNames.rename(needsIDs[tr.Name])+" is not covered")
		return
	}
	switch tr.Rule {
	case "":
		want(t, result, history.Pass, "")
	case history.Incomplete:
		want(t, result, history.Inconclusive, "incomplete", "this token may not revoke keys", "May be left  alice's key 101")
		return
	default:
		want(t, result, history.Fail, string(tr.Rule)+" "+alsoBreaks[tr.String()])
	}
	for _, item := range result.Checklist {
		if failed := item.Status == history.StatusFailed; !failed && (item.ID == failsItem[tr.Name] || item.Summary && tr.Rule != "") {
			t.Errorf("item %s is %s, want failed", item.ID, item.Status)
		}
	}
	if tr.suite == demo.Load {
		wantTimeline(t, tr.Variant, result)
	}
	if s.evidence {
		wantEvidence(t, result, options.Out, system.Env["ADMIN_TOKEN"])
	}
}

// wantEvidence checks that a run's folder holds no secret and is judged the same again, and that its findings have their Chinese.
func wantEvidence(t *testing.T, result *history.Result, out, adminToken string) {
	t.Helper()
	var chinese strings.Builder
	testkit.Must(t, reports.HTML(&chinese, result, reports.Chinese, nil))
	for _, f := range result.Findings[:min(len(result.Findings), 5)] {
		if line := f.Witnesses[0].Detail[0]; strings.Contains(chinese.String(), "<bdi>"+template.HTMLEscapeString(line)) {
			t.Errorf("the Chinese report has: %s", line)
		}
	}
	evidence, err := verifier.Check(out, "")
	testkit.Must(t, err)
	if evidence.Result == nil || render(evidence.Result) != render(result) {
		t.Errorf("judged again from its folder, the run differs: %v", evidence.Problems)
	}
	for _, name := range []string{"history.jsonl", "result.json", "junit.xml", "report.html", "signoff.md"} {
		text := testkit.Read(t, out, name)
		if key := realKey.FindString(text); key != "" || strings.Contains(text, adminToken) {
			t.Errorf("%s holds a secret: %s", name, key)
		}
	}
}

// wantTimeline checks that a sample still shows what a finding names, and that correct refusals are not red.
func wantTimeline(t *testing.T, v demo.Variant, result *history.Result) {
	t.Helper()
	kinds := map[string]bool{}
	for _, timeline := range result.Timelines {
		for _, mark := range timeline.Marks {
			kinds[fmt.Sprint(mark.Kind, " ", mark.Faulty)] = true
		}
	}
	named := v.Name == "one-bad-row" || v.Name == sc.KeyCache
	if named && !kinds["ok true"] || v.Rule == "" && kinds["ok true"] || (named || v.Rule == "") && kinds["refused true"] || !kinds["restart false"] || !result.Timelines[0].Sampled {
		t.Errorf("the marks are %v", kinds)
	}
}

// oneForEachRule shows that the driver makes the call that reveals a fault. What a rule makes of that call is tested
// in the judge. Each trial of explore names the tools that it needs.
var oneForEachRule = map[string]string{
	"phase4 unlogged-refusal": "", "phase4 logged-as-human": "", "phase4 stale-key-id": "", "phase4 metadata-null": "", "phase4 shared-bot": "",
	"phase4 same-action": "", "phase4 hours-off": "", "phase4 refusal-500": "", "phase4 forwards-q": "", "phase4 stdout-logs": "",
	"phase4 tool-appears": "", "phase4 test-tool": "", "phase4 revoke-fails": "",

	"explore unlogged-denial":       "create_ticket delete_ticket get_ticket",
	"explore every-row-twice":       "list_tickets",
	"explore actor-from-header":     "list_tickets",
	"explore stale-resource":        "list_tickets get_ticket",
	"explore forwarded-address":     "list_tickets",
	"explore denial-as-success":     "create_ticket delete_ticket get_ticket",
	"explore delete-cascades":       "create_ticket delete_ticket get_ticket",
	"explore chain-forks":           "list_tickets build_report",
	"explore nested-secret":         "check_scanner",
	"explore open-tenants":          "list_tickets get_ticket",
	"explore shared-account":        "list_tickets",
	"explore hidden-tool-runs":      "export_tickets",
	"explore denied-update-applied": "create_ticket delete_ticket get_ticket list_tickets update_ticket",
	"explore cached-replica":        "list_tickets",
}

func TestOneFaultForEachRule(t *testing.T) {
	include, tried := named(slices.Collect(maps.Keys(oneForEachRule))...), map[history.Rule]bool{}
	for _, tr := range trials() {
		tried[tr.Rule] = tried[tr.Rule] || tr.Rule == "" || include(tr)
	}
	for rule, isTried := range tried {
		if !isTried {
			t.Errorf("oneForEachRule has no fault of %s", rule)
		}
	}
	runTrials(t, setting{db: embedded, tools: oneForEachRule}, include)
}

func TestTheHealthySystemAndItsEvidence(t *testing.T) {
	runTrials(t, setting{db: embedded, evidence: true}, named("phase4 plain", "phase4 key-in-metadata"))
}

var withoutMarker = map[string]string{"AUDIT_MARKER": ""}

func TestExploreByKey(t *testing.T) {
	testkit.OnlyInFull(t)
	runTrials(t, setting{db: embedded, variables: withoutMarker}, func(tr trial) bool {
		return tr.suite == demo.Explore && tr.Name != sc.OneOfThreeLost
	})
}

// readDifferently picks the variants that depend on how a database writes values out.
var readDifferently = named(
	"phase4 plain", "phase4 actor-type-case", "phase4 empty-owner", "phase4 metadata-null", "phase4 hours-off", "phase4 row-rewritten",
	"phase4 row-deleted", "phase4 big-ids", "phase4 unordered-ids", "phase4 other-timezone",
)

// quickMySQL does not wait for the disk, since no fault depends on MySQL outlasting a power cut.
func quickMySQL(t testing.TB) string {
	dsn := mysqlDSN(t)
	openDB(t, dsn).MustExec("SET GLOBAL innodb_flush_log_at_trx_commit = 2, GLOBAL sync_binlog = 0")
	return dsn
}

func TestOnMySQL(t *testing.T) {
	runTrials(t, setting{db: quickMySQL}, func(tr trial) bool {
		return readDifferently(tr) || named("phase4 service-account", "phase4 key-cache")(tr)
	})
}

func onOtherDatabase(t *testing.T, variable string) {
	runTrials(t, setting{db: func(t testing.TB) string { return testkit.Env(t, variable) }}, func(tr trial) bool {
		return named("phase4 plain")(tr) || testkit.Full() && (readDifferently(tr) || named("explore plain", "load plain", "load queue-drop")(tr))
	})
}

func TestOnPostgreSQL(t *testing.T) { onOtherDatabase(t, "MCPVERIFY_TEST_POSTGRES") }
func TestOnMariaDB(t *testing.T)    { onOtherDatabase(t, "MCPVERIFY_TEST_MARIADB") }

func TestEveryVariantOnSQLite(t *testing.T) {
	testkit.OnlyInFull(t)
	runTrials(t, setting{db: embedded, realProcesses: true, evidence: true}, func(trial) bool { return true })
}

func TestEveryVariantOnMySQL(t *testing.T) {
	testkit.OnlyInFull(t)
	runTrials(t, setting{db: quickMySQL, realProcesses: true}, func(tr trial) bool { return tr.suite != demo.WebMCP })
}

func TestShippedLockFilesAreCurrent(t *testing.T) {
	t.Parallel()
	for _, suite := range []string{demo.Phase4, demo.WebMCP} {
		t.Run(suite, func(t *testing.T) {
			if suite == demo.WebMCP {
				testkit.OnlyInFull(t)
				needChromium(t)
			}
			system := reference(t, demo.Config{Suite: suite})
			locked, err := verifier.Lock(t.Context(), system.Suite, system.Env, verifier.Options{})
			testkit.Must(t, err)
			golden(t, filepath.Join(repository, "scenarios", suite, suite+".lock.json"), testkit.Read(t, locked.Path))
		})
	}
}

func golden(t *testing.T, path, text string) {
	t.Helper()
	if *update {
		testkit.Write(t, ".", path, text)
	}
	if testkit.Read(t, path) != text {
		t.Errorf("%s is out of date; run this test with -update", path)
	}
}

// fewerTools leaves out most of Security Center's own tools, which are alike. The healthy run explores them all.
const (
	fewerTools = "search_assets search_vulnerabilities get_vulnerability list_tickets get_ticket create_ticket update_ticket delete_ticket " +
		"export_tickets list_comments get_time_zone build_report check_scanner resources/read prompts/get"
	otherTools = "get_asset get_asset_stats get_vulnerability_stats list_asset_vulnerabilities list_business_units list_domains " +
		"list_high_risk_ports list_overdue_vulnerabilities list_ports list_services list_vuln_lookup_options"
)

// withTools has the demo's explore step call only these tools.
func withTools(suite, tools string) string {
	skipped := slices.DeleteFunc(strings.Fields(fewerTools+" "+otherTools), func(tool string) bool { return slices.Contains(strings.Fields(tools), tool) })
	return strings.Replace(suite, "- explore:\n", "- explore:\n          burst: 40\n          skip: ["+strings.Join(skipped, ", ")+"]\n", 1)
}

func withOneWayToEndKeys(suite string) string {
	return regexp.MustCompile(`(?s)  rotate:.*?  disable:`).ReplaceAllString(suite, "  connections: 6\n  disable:")
}
