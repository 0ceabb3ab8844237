package securitycenter

import "net/http"

// An endpoint is a route of the backend's API.
type endpoint struct {
	// method is empty for GET.
	method, path, action, resource string
	// handle, if set, answers in place of a query.
	handle func(*Backend, *http.Request, caller) envelope
	// query selects its items; a path parameter is its one placeholder.
	query string
	// filters map a URL parameter to the columns that must contain it.
	filters map[string][]string
	// single means that the data is the one item, not a list.
	single bool
}

const api = "/api/v1"

var endpoints = []endpoint{
	{path: "/caasm/ip-assets", action: "asset.list", resource: "asset", query: "SELECT * FROM assets ORDER BY hostname",
		filters: map[string][]string{"q": {"ip", "hostname", "environment", "business_unit"}, "exposure": {"exposure"}}},
	{path: "/caasm/ip-assets/{id}", action: "asset.get", resource: "asset", query: "SELECT * FROM assets WHERE ip = ?", single: true},
	{path: "/caasm/ip-assets/{id}/vulnerabilities", action: "asset.vulnerabilities", resource: "vulnerability", query: "SELECT * FROM vulnerabilities WHERE ip = ? ORDER BY public_id"},
	{path: "/caasm/ports", action: "port.list", resource: "port", query: "SELECT * FROM ports ORDER BY ip, port", filters: map[string][]string{"exposure": {"exposure"}}},
	{path: "/caasm/high-risk-ports", action: "port.high_risk", resource: "port", query: "SELECT * FROM ports WHERE risk = 'high' ORDER BY ip, port"},
	{path: "/caasm/services", action: "service.list", resource: "port", query: "SELECT service, COUNT(*) AS total FROM ports GROUP BY service ORDER BY service"},
	{path: "/caasm/domains", action: "domain.list", resource: "asset", query: "SELECT hostname, ip FROM assets ORDER BY hostname"},
	{path: "/caasm/business-units", action: "unit.list", resource: "asset", query: "SELECT DISTINCT business_unit FROM assets ORDER BY business_unit"},
	{path: "/caasm/stats", action: "asset.stats", resource: "asset", query: "SELECT exposure, COUNT(*) AS total FROM assets GROUP BY exposure ORDER BY exposure"},
	{path: "/vulnerabilities", action: "vulnerability.list", resource: "vulnerability", query: "SELECT * FROM vulnerabilities ORDER BY public_id",
		filters: map[string][]string{"search": {"title", "cve", "ip"}, "severity": {"severity"}, "status": {"status"}, "tag": {"tag"}}},
	{path: "/vulnerabilities/{id}", action: "vulnerability.get", resource: "vulnerability", query: "SELECT * FROM vulnerabilities WHERE public_id = ?", single: true},
	{path: "/vulnerabilities/{id}/events", action: "vulnerability.events", resource: "vulnerability", query: "SELECT body FROM notes WHERE public_id = ? AND kind = 'event' ORDER BY body"},
	{path: "/vulnerabilities/{id}/comments", action: "vulnerability.comments", resource: "vulnerability", query: "SELECT body FROM notes WHERE public_id = ? AND kind = 'comment' ORDER BY body"},
	{path: "/vulnerability-lookups/tags", action: "lookup.list", resource: "lookup", query: "SELECT DISTINCT tag AS name FROM vulnerabilities ORDER BY name"},
	{path: "/vulnerability-lookups/types", action: "lookup.list", resource: "lookup", query: "SELECT DISTINCT kind AS name FROM vulnerabilities ORDER BY name"},
	{path: "/overdue-vulnerabilities", action: "vulnerability.overdue", resource: "vulnerability", query: "SELECT * FROM vulnerabilities WHERE status = 'overdue' ORDER BY public_id"},
	{path: "/vulnerability-stats", action: "vulnerability.stats", resource: "vulnerability", query: "SELECT severity, COUNT(*) AS total FROM vulnerabilities GROUP BY severity ORDER BY severity"},
	{path: "/whoami", action: "session.open", resource: "session", query: "SELECT 1 AS ok", single: true},
}

// A tool is one of the MCP server's.
type tool struct {
	name, description string
	// path may start with a method, and hold {NAME} of a required parameter.
	path   string
	params []param
}

type param struct {
	name, description string
	required          bool
	// schema is its JSON Schema, if it is not a plain text.
	schema string
	// dropped parameters are accepted and not passed on.
	dropped bool
}

var (
	exposure = param{name: "exposure", description: "暴露面：public 或 internal"}
	ip       = param{name: "ip", description: "资产的 IP 地址", required: true}
)

var tools = []tool{
	{"search_assets", "按关键字和暴露面搜索 IP 资产", "/caasm/ip-assets", []param{{name: "q", description: "IP、主机名、环境或业务单元"}, exposure}},
	{"get_asset", "查看一项资产的详情", "/caasm/ip-assets/{ip}", []param{ip}},
	{"list_asset_vulnerabilities", "列出一项资产上的漏洞", "/caasm/ip-assets/{ip}/vulnerabilities", []param{ip}},
	{"list_ports", "列出开放的端口", "/caasm/ports", []param{{name: "q", description: "关键字（后端不支持，不会生效）", dropped: true}, exposure}},
	{"list_high_risk_ports", "列出高危端口", "/caasm/high-risk-ports", nil},
	{"list_services", "按服务类型汇总端口", "/caasm/services", nil},
	{"list_domains", "列出域名及其 IP", "/caasm/domains", nil},
	{"list_business_units", "列出拥有资产的业务单元", "/caasm/business-units", nil},
	{"get_asset_stats", "按暴露面统计资产数量", "/caasm/stats", nil},
	{"search_vulnerabilities", "按关键字、等级、状态或标签搜索漏洞", "/vulnerabilities", []param{
		{name: "search", description: "标题、CVE 编号或 IP"}, {name: "severity", description: "等级，可用逗号分隔：critical、high、medium、low"},
		{name: "status", description: "状态，可用逗号分隔：open、overdue、fixed"}, {name: "tag", description: "标签，取值见 list_vuln_lookup_options"},
	}},
	{"get_vulnerability", "查看一个漏洞的详情、事件和评论", "/vulnerabilities/{public_id}", []param{{name: "public_id", description: "漏洞编号", required: true}}},
	{"list_vuln_lookup_options", "列出漏洞可用的标签或类型", "/vulnerability-lookups/{kind}", []param{{name: "kind", description: "tags 或 types", required: true}}},
	{"list_overdue_vulnerabilities", "列出逾期未修复的漏洞", "/overdue-vulnerabilities", nil},
	{"get_vulnerability_stats", "按等级统计漏洞数量", "/vulnerability-stats", nil},
}
