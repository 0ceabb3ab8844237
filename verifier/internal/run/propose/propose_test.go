package propose

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
)

func tool(name, required, properties string) invent.Schema {
	return invent.Schema{Tool: name, Root: gjson.Parse(`{"type":"object","required":[` + required + `],"properties":{` + properties + `}}`)}
}

func TestAProposal(t *testing.T) {
	const asset, text = `"asset_id":{"type":"integer"}`, `{"type":"string"}`
	p := For([]invent.Schema{
		tool("create_vulnerability", `"asset_id","title"`, asset+`,"title":`+text),
		tool("create_asset", `"name","ip"`, `"name":`+text+`,"ip":`+text),
		tool("update_asset", `"asset_id"`, asset+`,"notes":`+text+`,"scope":{"enum":["one","all"]}`),
		tool("move_vulnerability", `"id","asset_id"`, `"id":{"type":"integer"},`+asset),
		tool("set_asset_state", `"asset_id","state"`, asset+`,"state":{"enum":["up","down"]}`),
		tool("delete_asset", `"asset_id"`, asset),
		tool("marcar", `"numeros","piso","nivel"`, `"numeros":{"type":"array","items":{"type":"integer"}},"piso":{"type":"number"},"nivel":{"enum":[1,2]}`),
		tool("add_credit", `"user_id"`, `"user_id":{"type":"integer"}`),
	}, []invent.Schema{tool("get_asset", `"asset_id"`, asset)}, nil)
	for _, line := range []string{
		`create: {call: create_asset, args: {ip: "198.18.0.${new.number}", name: "${new.text}"}}`,
		`read: {call: get_asset, args: {asset_id: "${object.asset}"}}`,
		`- {call: update_asset, args: {asset_id: "${object.asset}"}, vary: [notes]}`,
		`- {call: set_asset_state, args: {asset_id: "${object.asset}", state: up}, vary: [state]}`,
		`- {call: delete_asset, args: {asset_id: "${object.asset}"}}`,
		`{call: create_vulnerability, args: {asset_id: "${object.asset}", title: "${new.text}"}`,
		`- {call: move_vulnerability, args: {asset_id: "${object.asset}", id: "${object.vulnerability}"}, vary: [asset_id]}`,
		`#   marcar: {nivel: 1, numeros: "${env.TEST_NUMEROS}", piso: "${env.TEST_PISO}"}`,
		`#   add_credit: {user_id: "${env.TEST_USER_ID}"}`,
	} {
		if !strings.Contains(p.String(), line) {
			t.Errorf("%s is not in:\n%s", line, p)
		}
	}
	if objects, _, err := p.Objects(); err != nil || len(objects) != 2 {
		t.Errorf("a suite reads it as %v, %v", objects, err)
	}
}

func TestAHostileNameStaysAName(t *testing.T) {
	const name = "create_x\", args: {}}\n  y: ${env.SECRET}"
	objects, _, err := For([]invent.Schema{tool(name, `"title"`, `"title":{"type":"string"}`)}, nil, nil).Objects()
	if err != nil || len(objects) != 1 {
		t.Fatal(objects, err)
	}
	for _, o := range objects {
		if o.Create.Call != name {
			t.Errorf("the tool is %q", o.Create.Call)
		}
	}
}

func TestAProposalForAForge(t *testing.T) {
	const place, number = `"owner":{"type":"string"},"repo":{"type":"string"}`, `,"issue_number":{"type":"integer"}`
	writing := []invent.Schema{tool("create_issue", `"owner","repo","title"`, place+`,"title":{"type":"string"}`), tool("update_issue", `"owner","repo","issue_number"`, place+number)}
	const where = `owner: "${env.TEST_OWNER}", repo: "${env.TEST_REPO}"`
	withRead, without := For(writing, []invent.Schema{tool("get_issue", `"owner","repo","issue_number"`, place+number)}, nil).String(), For(writing, nil, nil).String()
	for _, line := range []string{
		`create: {call: create_issue, args: {` + where + `, title: "${new.text}"}}`,
		`read: {call: get_issue, args: {issue_number: "${object.issue}", ` + where + `}}`,
		`{call: update_issue, args: {issue_number: "${object.issue}", ` + where + `}}`,
	} {
		if !strings.Contains(withRead, line) {
			t.Errorf("%s is not in:\n%s", line, withRead)
		}
	}
	if strings.Contains(withRead, "Add a read") || !strings.Contains(without, "Add a read") {
		t.Errorf("only the second should ask for a read:\n%s\n%s", withRead, without)
	}
}
