// Drives a public MCP client for the Rust tests. The JSON argument selects the client and transport. Each stdin line is
// a request with `method` and `params`, or an array of concurrent requests; each stdout line is the response.
import process from "node:process";
import { createInterface } from "node:readline";
import { URL } from "node:url";

const { kind, command, args, url, token } = JSON.parse(process.argv[2]);
let launchOptions = { command, args, env: process.env };
let samplingResponse = "sampled";

async function connectOfficialClient(options) {
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const client = new Client({ name: "tests", version: "1" }, options);
  if (options.capabilities) {
    client.setRequestHandler("roots/list", () => ({ roots: [{ uri: "file:///work" }] }));
    client.setRequestHandler("sampling/createMessage", () => ({
      model: "none",
      role: "assistant",
      content: { type: "text", text: samplingResponse },
    }));
  }
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(
    url ? new StreamableHTTPClientTransport(new URL(url), { requestInit }) : new StdioClientTransport(launchOptions),
  );
  return client;
}

async function connectVercelClient() {
  const { createMCPClient } = await import("@ai-sdk/mcp");
  const { Experimental_StdioMCPTransport } = await import("@ai-sdk/mcp/mcp-stdio");
  const http = { type: "http", url, headers: { Authorization: `Bearer ${token}` } };
  const client = await createMCPClient({ transport: url ? http : new Experimental_StdioMCPTransport(launchOptions) });
  const tools = await client.tools();
  return {
    callTool: (toolCall) => tools[toolCall.name].execute(toolCall.arguments, { toolCallId: "1", messages: [] }),
    close: () => client.close(),
  };
}

const connectClient = {
  handshake: () => connectOfficialClient({ capabilities: { roots: {}, sampling: {} } }),
  stateless: () => connectOfficialClient({ versionNegotiation: { mode: { pin: "2026-07-28" } } }),
  vercel: connectVercelClient,
}[kind];
let client = await connectClient();

async function reconnectClient(target) {
  await client.close();
  launchOptions = { ...target, env: { ...process.env, ...target.env } };
  client = await connectClient();
}

const controls = { reconnect: reconnectClient, sample: (text) => (samplingResponse = text) };

// The long timeout prevents spurious failures on a heavily loaded machine.
const callMethod = (method, params) => client[method](params, { timeout: 300_000 });

async function handleRequest({ method, params }) {
  try {
    const result = await (controls[method]?.(params) ?? callMethod(method, params ?? undefined));
    return { result: result ?? null };
  } catch (error) {
    return { error: error.message };
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  const response = await (Array.isArray(request) ? Promise.all(request.map(handleRequest)) : handleRequest(request));
  process.stdout.write(`${JSON.stringify(response)}\n`);
}
await client.close();
