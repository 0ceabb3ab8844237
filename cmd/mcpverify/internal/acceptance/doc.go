// Package acceptance tests mcpverify as a whole, against real processes,
// databases, browsers and other people's MCP servers. It has only tests.
package acceptance
