// Drives sp mcp with the TypeScript SDK. Each line of input names a step, and
// gets one line of JSON back.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [sdkFolder, command, ...args] = process.argv.slice(2);
const require = createRequire(sdkFolder + "/");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { ToolListChangedNotificationSchema } = require("@modelcontextprotocol/sdk/types.js");

const client = new Client({ name: "typescript-client", version: "1.0.0" });
const changed = new Promise((resolve) => client.setNotificationHandler(ToolListChangedNotificationSchema, resolve));
client.onerror = (error) => {
  console.error(error);
  process.exit(1);
};
await client.connect(new StdioClientTransport({ command, args }));

const call = (name, options) => client.callTool({ name, arguments: { service: "worker" } }, undefined, options);
const abort = new AbortController();
const steps = {
  list: async () => (await client.listTools()).tools.map((tool) => tool.name),
  changed: async () => (await changed).method,
  status: () => call("status"),
  deploy: () => call("deploy"),
  begin: async () => call("deploy", { signal: abort.signal }).catch(() => {}) && "begun",
  cancel: async () => abort.abort() ?? "cancelled",
  close: async () => (await client.close()) ?? "closed",
};
for await (const step of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await steps[step]()));
}
