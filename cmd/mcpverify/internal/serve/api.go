package serve

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/archive"
)

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client that hung up needs no answer
}

func refuse(w http.ResponseWriter, status int, why string) {
	reply(w, status, map[string]string{"error": why})
}

// withSuite looks up a configured suite. A request can never supply one: suites run commands.
func (s *service) withSuite(handle func(http.ResponseWriter, *http.Request, *archive.Suite)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if suite := s.archive.Find(r.PathValue("suite")); suite != nil {
			handle(w, r, suite)
			return
		}
		refuse(w, http.StatusNotFound, "no such suite is configured; /api/suites lists their names")
	}
}

func (s *service) listSuites(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, s.archive.Overview())
}

func (s *service) listRuns(w http.ResponseWriter, _ *http.Request, suite *archive.Suite) {
	runs, _ := suite.Runs()
	reply(w, http.StatusOK, newestFirst(runs))
}

func newestFirst(runs []archive.Run) []archive.Run {
	reversed := append([]archive.Run{}, runs...)
	slices.Reverse(reversed)
	return reversed
}

// A ticket names a run that is under way.
type ticket struct {
	ID     string `json:"id"`
	Status string `json:"status"`
}

func (s *service) start(w http.ResponseWriter, _ *http.Request, suite *archive.Suite) {
	id, _, err := s.archive.Start(s.life, suite)
	w.Header().Set("Location", s.public.EscapedPath()+"/api/suites/"+url.PathEscape(suite.Name)+"/runs/"+id)
	switch {
	case errors.Is(err, archive.ErrBusy):
		refuse(w, http.StatusConflict, err.Error())
	case err != nil:
		refuse(w, http.StatusServiceUnavailable, "the service is stopping")
	default:
		reply(w, http.StatusAccepted, ticket{id, "running"})
	}
}

func (s *service) result(w http.ResponseWriter, r *http.Request, suite *archive.Suite) {
	id := r.PathValue("run")
	if _, current := suite.Runs(); id == current {
		reply(w, http.StatusAccepted, ticket{id, "running"})
	} else if result, err := suite.Result(id); err == nil {
		reply(w, http.StatusOK, result)
	} else {
		refuse(w, http.StatusNotFound, "there is no such run")
	}
}

var fileTypes = map[string]string{
	"report.html": "text/html", "signoff.md": "text/plain", "junit.xml": "text/plain",
	"history.jsonl": "text/plain", "result.json": "application/json", "statement.json": "application/json",
}

func (s *service) file(w http.ResponseWriter, r *http.Request, suite *archive.Suite) {
	name := r.PathValue("file")
	files, err := suite.Files(r.PathValue("run"))
	if err != nil && name == "report.html" {
		http.Error(w, "There is no such run. It may have been removed to make room for newer ones.", http.StatusNotFound)
		return
	}
	if err != nil || fileTypes[name] == "" {
		refuse(w, http.StatusNotFound, "there is no such run or file")
		return
	}
	w.Header().Set("Content-Type", fileTypes[name]+"; charset=utf-8")
	if name == "report.html" {
		s.report(w, r, suite, files)
		return
	}
	http.ServeFileFS(w, r, files, name)
}
