package reports

import "fmt"

// A Language is one in which the HTML and Markdown reports can be written.
// What a finding quotes of the system under test, or of a driver, stays as it is.
type Language string

// The languages. The zero value is English too.
const (
	English Language = "en"
	Chinese Language = "zh"
)

// say translates an English phrase, and fills it in.
func (l Language) say(phrase string, args ...any) string {
	if translated, ok := chinese[phrase]; ok && l == Chinese {
		phrase = translated
	}
	if len(args) == 0 {
		return phrase
	}
	return fmt.Sprintf(phrase, args...)
}

var chinese = map[string]string{
	", ": "、", "%s (%s)": "%s（%s）", "%s: %s.": "%s：%s。", "and %d more": "另有 %d 项",

	"Pass": "通过", "Fail": "未通过", "Inconclusive": "无法判定",
	"Passed": "通过", "Failed": "未通过", "Not run": "未执行", "Waived": "已豁免", "Attested": "人工确认",
	"The sign-off is accepted.": "验收通过。", "The sign-off is rejected.": "验收不通过。", "The sign-off is incomplete.": "验收尚未完成。",
	"No audit row was examined.":                                      "未检查任何审计记录。",
	"Whose name the rows carry was not checked.":                      "未检查审计记录记在谁的名下。",
	"Some scenarios were not run.":                                    "部分场景未执行。",
	"Scenarios: %d. Calls: %d. Findings: %d.":                         "场景 %d 个，调用 %d 次，问题 %d 项。",
	"Scenarios: %d. Calls: %d. Audit rows matched: %d. Findings: %d.": "场景 %d 个，调用 %d 次，匹配审计记录 %d 条，问题 %d 项。",
	referenceNotice: "本次测试的对象是 mcpverify 自带的参考系统，结果不代表任何真实部署。",

	"MCP audit sign-off": "MCP 审计验收报告", "Verdict": "测试结论", "Sign-off": "验收",
	"accepted": "验收通过", "rejected": "验收不通过", "incomplete": "验收未完成",
	"What was tested": "测试对象", "Checklist": "验收清单", "Not checked": "未检查的内容", "Assumptions": "前提假设",
	"Findings": "发现的问题", "Waivers": "豁免项", "Rules": "规则", "Scenarios": "场景", "Matched rows": "匹配的审计记录",
	"Timeline": "时间线", "Audit coverage by tool": "各工具的审计覆盖", "Audit lag": "审计延迟", "Revocation delay": "吊销生效延迟",
	"Load": "负载", "Conversation": "对话", "Console": "控制台", "Screenshot": "截图",
	"Server": "服务器", "Database": "数据库", "Matching": "匹配方式", "Program": "程序", "Address": "地址",
	"Suite": "测试套件", "Time": "时间", "Run": "运行编号", ", the reference system": "，参考系统",
	"by marker": "按请求标记", "by window and key": "按时间窗口和密钥", "by window and owner": "按时间窗口和所有者",
	"Item": "编号", "What must hold": "验收要求", "Status": "状态", "Rule": "规则", "Examined": "检查数",
	"Tool": "工具", "Calls": "调用次数", "Verified": "已核实", "Call": "调用", "Row": "审计记录",
	"Arguments": "参数", "Outcome": "结果", "Reply": "响应", "Backend": "后端请求",
	"ok": "成功", "error": "出错", "refused": "被拒绝", "unknown": "结果未知", "row": "审计记录", "revoke": "吊销", "notice": "工具变更",
	"optional": "可选", "attested by %s, %s": "由 %s 于 %s 确认", "%s was not checked": "未检查 %s",
	"This happened %d times.": "共出现 %d 次。", "Everything that applies was checked.": "所有适用的内容均已检查。",
	"%d more findings are in result.json.":       "另有 %d 项问题，见 result.json。",
	"%d of %d rows; history.jsonl has them all.": "显示 %d 条，共 %d 条；完整记录见 history.jsonl。",
	"rows verified for %d of %d tools":           "已核实 %d 个工具的审计记录，共 %d 个工具",
	"not shown to be refused":                    "未能证实被拒绝", "refused at once": "立即被拒绝", "refused after %s": "%s 后被拒绝", "grace %s": "宽限期 %s",
	"From a call's reply until its row was first read.": "从调用返回到首次读到其审计记录的时间。",
	"%d calls, %.0f a second":                           "%d 次调用，每秒 %.0f 次",
	"%s, %d tokens in and %d out":                       "%s，输入 %d 个 token，输出 %d 个",
	"Rests on the recording %s (SHA-256 %.16s…).":       "依据录制 %s（SHA-256 %.16s…）。",
	"Approver": "批准人", "Date": "日期", "Signature": "签名",
	"To verify these files and judge the run again: mcpverify check": "核验这些文件并重新判定：mcpverify check",

	"the suite has no audit section": "套件未配置 audit", "its column is not mapped": "未映射对应的列",
	"the suite does not ask for it": "套件未启用", "there is no lock file": "没有锁定文件", "it had nothing to examine": "没有可检查的对象",
	"not selected": "未选中", "needs a model or a recording": "需要模型或录制", "never called": "从未调用",
	"true only because the list was empty": "仅因列表为空而成立", "everything: no step was run": "全部内容：没有执行任何步骤",
	"it is judged only in a whole run with no other finding": "仅在完整运行且没有其他问题时判定", "Unchecked": "未检查",

	"The backend copies each request's marker into that request's rows and no others.":     "后端只把每个请求的标记写入该请求自己的审计记录。",
	"The database is the primary, not a replica that lags by more than the settling time.": "所连数据库是主库，而不是延迟超过等待时间的从库。",
	"A lost row and a duplicate of the same key did not cancel out.":                       "同一密钥的丢失记录与重复记录没有恰好相互抵消。",
	"Set-up work that left no row the first time left none later.":                         "首次未留下记录的准备操作，之后也未留下记录。",
	"Concurrent calls were reconciled by totals for each key. That cannot see which call lost a row, two calls that swapped rows, a row that was less than three settling times late, or a loss or a duplicate that the rows of a failed or unanswered call made up for.": "并发调用按密钥核对总数，因此无法发现是哪次调用丢失了记录、两次调用互换了记录、迟到不足三倍等待时间的记录，或被失败及无响应调用的记录抵消的丢失与重复。",
	"No call left a further row without its marker, other than a success that names a key which the run issued.":                                                                                                                                                          "没有调用留下不带标记的额外记录；写明本次签发密钥的成功记录除外，它们已被检查。",
	"A row that came during set-up was set-up's, if it looks like no call's or no call was still settling.":                                                                                                                                                               "准备操作期间出现的记录，若不像任何调用的记录，或当时已无调用在等待记录，则视为准备操作所写。",
	"The client's handshake and listings left no row that a call could take for its own.":                                                                                                                                                                                 "客户端的握手和列表请求没有留下可被误认为调用记录的记录。",
	"A refusal that names nobody, and came when one of ours was due, was ours.":                                                                                                                                                                                           "不含身份信息且恰在本次被拒调用之时出现的拒绝记录，视为本次调用的记录。",
	"No other agent of the same people was at work, and no call left a further row as a person's: without a key id, neither can be told.":                                                                                                                                 "同一用户没有其他智能体在运行，调用也没有以用户本人身份留下额外记录：缺少密钥 ID 时两者均无法分辨。",
	"A call that failed, or may leave any number of rows, left none that looks like somebody else's.":                                                                                                                                                                     "失败的调用和记录条数不定的调用，没有留下看似属于他人的记录。",
	"The columns that are not mapped hold no key and did not change.":                                                                                                                                                                                                     "未映射的列不含密钥，也未被改动。",
	"The rows that audit.where leaves out are of no concern.":                                                                                                                                                                                                             "被 audit.where 排除的记录与本次验收无关。",

	"What the run changed": "本次运行的改动", "Created": "已创建", "Changed": "已修改", "Wrote": "已写入", "Deleted": "已删除", "Not removed": "未清除",
	"%s, of the run %s": "%s，来自运行 %s",
	"not covered: this run has no object of its own for it; add a tool that creates one to writes, name one in args, or set disposable: true": "未覆盖：本次运行没有可供它操作的自建对象；请在 writes 中加入能创建对象的工具、在 args 中指定对象，或设置 disposable: true",
	"May be left behind": "可能遗留", "Caller": "调用者", "before": "改动前", "after": "改动后", "restart": "重启", "%s: %s": "%s：%s",
	"rightly refused or failed": "按预期被拒绝或失败", "has a finding": "存在问题",
	"This is a sample of the calls and rows. All that a finding names is drawn.": "图中是调用和记录的抽样；问题涉及的全部画出。",
	"Tools by situation": "各工具在各情形下的结果", "called; no row was required": "已调用；不要求留下记录", "Who may call what": "谁能调用什么",
	"; probed with %s; connections warmed: %d": "；探测工具：%s；预热连接 %d 个", "; revisions: %s": "；协议版本：%s",
	"No row is promised for": "未承诺留下记录的尝试", "Build": "构建版本", "Source": "审计来源", "File": "文件", "Included": "引入的文件", "Label": "标签",
	"%s; %d other lines were skipped": "%s；跳过了其他 %d 行",
	"plain":                           "常规", "invalid": "无效参数", "unknown-id": "不存在的 ID", "awkward": "特殊文本", "secret": "机密参数", "impersonation": "冒用身份",
	"other-session": "他人会话", "batch": "批量", "cancelled": "中途取消", "at-once": "同时调用", "other-tenant": "其他租户", "outage": "审计停写",
	"allowed": "允许", "denied": "拒绝", "unclear": "不明", "failed": "失败",
	"the audit source cannot show it": "该审计来源无法体现", "the sweep has no query under owners": "普查未配置 owners 查询",
	"only seen to be present; audit.expect can check the value":                  "仅确认存在；可用 audit.expect 检查其值",
	"the suite does not promise rows for these attempts":                         "套件未承诺为这些尝试留下记录",
	"explore had no call that owed a row in this situation":                      "explore 在该情形下没有应留记录的调用",
	"%s is not covered: it never succeeded, so give it args. Its last error: %s": "%s 未被覆盖：它从未成功，请为它提供 args。最后一次错误：%s",
	"skip leaves it out": "被 skip 排除", "it writes; explore calls it with writes: true": "会写入数据；设置 writes: true 后 explore 才会调用",
	"it may destroy data; explore calls it only if writes names it": "可能破坏数据；只有列在 writes 中 explore 才会调用",
	"the policy does not let it be called":                          "策略不允许调用",
	"other items have not passed":                                   "其他验收项未通过", "no scenario that covers it ran to its end": "覆盖它的场景均未执行完毕",

	"No explored call left a further row after its rows had stopped for twice the longest lag seen: that could stand in for the next call's.":                             "探索调用的记录停止出现达最长延迟的两倍后，没有再留下记录；否则它可能顶替下一次调用的记录。",
	"One row is enough for an explored call: explore may not see a duplicate, or the loss of one row of several.":                                                         "探索调用有一条记录即可：explore 可能发现不了重复记录，或多条记录中丢失的一条。",
	"Under load, a tool that may leave any number of rows did not cover for another's lost, doubled or faulty rows. Naming its actions in audit.actions would show that.": "在负载下，记录条数不定的工具没有掩盖其他工具丢失、重复或有误的记录。在 audit.actions 中写明它的操作即可查明这一点。",
	"A call that a revocation may have cut short left no row that made up for a lost one.":                                                                                "可能因密钥吊销而中断的调用，没有留下恰好抵补某条丢失记录的记录。",
	"Where a failed call has a row that says so, or a revocation may have cut it short, its rows of successes are of work that was done before it failed.":                "失败的调用若已有一条记录写明失败，或可能因密钥吊销而中断，其标为成功的记录视为失败之前已完成的工作。",
	"Rows name the right object where they hold ids of another kind than calls give.":                                                                                     "记录中的对象 ID 与调用参数不是同一种时，视为记录的对象正确。",
	"no row's resource_id is an argument of its call":                                                                                                                     "没有记录的 resource_id 与其调用的参数一致",
	"The columns that are not mapped did not change.":                                                                                                                     "未映射的列未被改动。",
	"The sweep took times without a zone to be in the database's or in UTC, and widened its period to cover both; audit.timezone settles it.":                             "普查把不带时区的时间视为数据库时区或 UTC，并放宽时段以覆盖两者；可用 audit.timezone 指定。",
	"The source keeps no past, so the sweep saw only what came during the run.":                                                                                           "该来源不保留历史，因此普查只看到运行期间的记录。",

	"A row's values must be the ones that the suite expects.":       "审计记录的值必须符合套件的预期。",
	"A row must name the object that its call named.":               "审计记录必须写明调用所指定的对象。",
	"One tenant must not reach another's objects.":                  "一个租户不得访问另一个租户的对象。",
	"A token that is not meant for this server must be refused.":    "不是签发给本服务器的令牌必须被拒绝。",
	"Every call must leave its rows in the audit log.":              "每次调用都必须留下审计记录。",
	"A call must leave no more rows than its own.":                  "一次调用不得留下多余的审计记录。",
	"An agent's call must be marked as an agent's.":                 "智能体的调用必须标记为智能体所为。",
	"A row must name the owner of the key that was used.":           "审计记录必须记在所用密钥的所有者名下。",
	"A row must name the key that was used.":                        "审计记录必须写明所用的密钥。",
	"A row's required metadata fields must have values.":            "审计记录的必填元数据字段必须有值。",
	"A row must say what was done.":                                 "审计记录必须如实写明所做的操作。",
	"A failed call must not be logged as a success.":                "失败的调用不得记为成功。",
	"A row's time must be the time of its call.":                    "审计记录的时间必须与调用时间一致。",
	"A row, once written, must stay as it is.":                      "审计记录写入后不得改动。",
	"No key may appear in a row, a result, stderr or a repository.": "密钥不得出现在审计记录、调用结果、标准错误输出或代码仓库中。",
	"A revoked key must stop working, on open sessions too.":        "密钥吊销后必须失效，已建立的会话也不例外。",
	"A revoked key must be refused in the agreed way.":              "已吊销的密钥必须按约定的方式被拒绝。",
	"Refused calls and revocations must be logged.":                 "被拒绝的调用和吊销操作必须留下记录。",
	"A step must turn out as the suite expects.":                    "每个步骤的结果必须符合套件的预期。",
	"The server must speak the MCP revision that it negotiated.":    "服务器必须遵守协商确定的 MCP 版本。",
	"The tools must be the ones that were approved.":                "工具必须与批准的清单一致。",
	"Only allowed tools and capabilities may be offered and used.":  "只能提供和使用获准的工具与能力。",
	"Enough of the offered tools must have their rows verified.":    "审计记录经过核实的工具必须达到规定比例。",
	"What could not be checked does not pass.":                      "未能检查的内容不算通过。",
}
