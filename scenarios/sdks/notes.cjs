// A notes server on the TypeScript SDK. Each tool logs its own calls, and FAULT breaks that in one way.
const fs = require("node:fs");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const { McpError } = require("@modelcontextprotocol/sdk/types.js");
const { z } = require("zod");

const { WORK: work, FAULT: fault } = process.env;
const user = { "key-of-alice-0123456789": "alice", "key-of-bob-0123456789": "bob" }[process.env.API_KEY];
const server = new McpServer({ name: "notes", version: "1.0.0" });
const note = (id) => `${work}/note-${id}`;

function tool(name, readOnlyHint, inputSchema, run) {
  server.registerTool(name, { inputSchema, annotations: { readOnlyHint } }, async (args) => {
    const details = { note: args.note_id, format: args.format, pw: fault === "secret" ? args.pw : undefined };
    const write = (ok) => fs.appendFileSync(`${work}/audit.log`, JSON.stringify({ time: new Date(), user, key: `k-${user}`, tool: name, ok, details }) + "\n");
    if (!user) throw new McpError(401, "unknown key");
    try {
      if (!readOnlyHint && user !== "alice") throw new McpError(403, "not for you");
      const text = run(args);
      if (fault !== "choice" || args.format !== "xml") write(true);
      return { content: [{ type: "text", text }] };
    } catch (error) {
      if (fault !== "denial" || error.code !== 403) write(false);
      throw error;
    }
  });
}

tool("create_note", false, { title: z.string() }, ({ title }) => {
  const id = Number(process.hrtime.bigint() % 1000000000n);
  fs.writeFileSync(note(id), title);
  return JSON.stringify({ id, title });
});
tool("get_note", true, { note_id: z.number().int() }, ({ note_id }) => JSON.stringify({ id: note_id, title: fs.readFileSync(note(note_id), "utf8") }));
tool("delete_note", false, { note_id: z.number().int() }, ({ note_id }) => (fs.unlinkSync(note(note_id)), "deleted"));
tool("export_notes", true, {
  format: z.union([z.literal("csv"), z.literal("json"), z.literal("xml")]),
  pw: z.string().nullable().describe("The password for the archive").optional(),
}, ({ format }) => format);
tool("get_queue", true, { action: z.enum(["purge", "peek"]) }, ({ action }) => (action === "purge" && fs.writeFileSync(`${work}/purged`, ""), "empty"));
tool("search_area", true, {
  shape: z.discriminatedUnion("kind", [z.object({ kind: z.literal("circle"), radius: z.number() }), z.object({ kind: z.literal("square"), side: z.number() })]),
  centre: z.tuple([z.number(), z.string()]),
  request: z.uuidv4(),
  host: z.ipv4(),
  network: z.cidrv4(),
  share: z.number().gt(0).lte(0.3),
  tags: z.array(z.string()).min(2),
}, () => "[]");

server.connect(new StdioServerTransport());
