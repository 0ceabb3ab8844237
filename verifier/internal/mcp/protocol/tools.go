package protocol

import (
	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// Tools checks a whole tool list, and keeps its output schemas for Result.
func (w *Watcher) Tools(tools []history.Tool) {
	if len(tools) > 0 {
		w.Served("tools/list")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outputs = map[string]*compiled{}
	for _, tool := range tools {
		definition := gjson.ParseBytes(tool.Definition)
		if definition.Get("name").Type != gjson.String {
			w.flag(definition.Raw, "A tool has no name.")
		}
		input := definition.Get("inputSchema")
		if input.Get("type").Str != "object" {
			w.flag(input.Raw, `The inputSchema of %s must be a JSON Schema with "type": "object".`, tool.Name)
		} else if problem := w.schemas.compile(input.Raw, w.revision).problem; problem != "" {
			w.flag(problem, "The inputSchema of %s is not a valid JSON Schema.", tool.Name)
		}
		if output := definition.Get("outputSchema"); output.IsObject() && w.revision >= structuredOutput {
			w.outputs[tool.Name] = w.schemas.compile(output.Raw, w.revision)
			if problem := w.outputs[tool.Name].problem; problem != "" {
				w.flag(problem, "The outputSchema of %s is not a valid JSON Schema.", tool.Name)
			}
		}
	}
}

// Page checks the shape of one page of tools/list.
func (w *Watcher) Page(result gjson.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !result.Get("tools").IsArray() {
		w.flag(result.Raw, "The result of tools/list has no array of tools.")
	}
}

// Result checks the result of a tools/call.
func (w *Watcher) Result(tool string, result gjson.Result) {
	if !result.IsObject() {
		return // Frame has said so
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	content, isError := result.Get("content"), result.Get("isError")
	if !content.IsArray() {
		w.flag(result.Raw, "The result of %s has no content array.", tool)
		content = gjson.Result{}
	}
	content.ForEach(func(_, block gjson.Result) bool {
		kind := block.Get("type")
		if kind.Type != gjson.String || kind.Str == "text" && block.Get("text").Type != gjson.String {
			w.flag(block.Raw, "The result of %s has a content block without its type or its text.", tool)
		}
		return true
	})
	if isError.Type != gjson.Null && !isError.IsBool() {
		w.flag(result.Raw, "The result of %s has an isError that is not a boolean.", tool)
	}
	output := w.outputs[tool]
	if output == nil || isError.Bool() {
		return
	}
	if structured := result.Get("structuredContent"); !structured.Exists() {
		w.flag(result.Raw, "%s declares an outputSchema, but its result has no structuredContent.", tool)
	} else if problem, excess := output.validate(structured.Raw); excess != nil {
		delete(w.outputs, tool)
		w.violations = append(w.violations, Violation{Text: message.New("Holding the result of %s against its outputSchema takes %v.", tool, excess), Undecided: true})
	} else if problem != "" {
		w.flag(problem, "The result of %s breaks its outputSchema.", tool)
	}
}
