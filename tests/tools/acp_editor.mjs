// An editor on the Agent Client Protocol's own SDK, which offers its terminal and its files.
//
//   acp_editor.mjs COMMAND...
//
// It starts COMMAND, sends one prompt and allows every tool. It prints what it is told, and each
// request that would have had it act.
import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";

const path = createRequire(`${process.env.DEPS}/npm/`).resolve("@agentclientprotocol/sdk");
const acp = await import(path);
const [command, ...args] = process.argv.slice(2);
const agent = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
const ended = new Promise((resolve) => agent.on("exit", resolve));

const answers = {
  "fs/read_text_file": { content: "" },
  "fs/write_text_file": {},
  "terminal/create": { terminalId: "1" },
  "terminal/output": { output: "", truncated: false, exitStatus: { exitCode: 0 } },
  "terminal/wait_for_exit": { exitCode: 0 },
  "terminal/release": {},
};
const editor = acp.client({ name: "test" });

for (const [method, answer] of Object.entries(answers)) {
  editor.onRequest(method, ({ params }) => {
    console.log("the editor was asked:", method, JSON.stringify(params));
    return answer;
  });
}
editor.onRequest("session/request_permission", ({ params }) => {
  const { optionId } = params.options.find((option) => option.kind === "allow_once");
  return { outcome: { outcome: "selected", optionId } };
});
editor.onNotification("session/update", ({ params }) => {
  console.log("update:", JSON.stringify(params.update).slice(0, 300));
});

const stream = acp.ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout));
await editor.connectWith(stream, async (peer) => {
  const { authMethods } = await peer.request("initialize", {
    protocolVersion: 1,
    clientCapabilities: {
      fs: { readTextFile: true, writeTextFile: true },
      terminal: true,
      auth: { terminal: true },
      _meta: { "terminal-auth": true },
    },
  });
  console.log("logins:", JSON.stringify(authMethods));
  if (process.env.ACP_LOGIN) await peer.request("authenticate", { methodId: process.env.ACP_LOGIN });
  const { sessionId } = await peer.request("session/new", { cwd: process.cwd(), mcpServers: [] });
  const prompt = [{ type: "text", text: "go" }];
  console.log("stopped:", (await peer.request("session/prompt", { sessionId, prompt })).stopReason);
});
agent.stdin.end();
setTimeout(() => agent.kill(), 2000).unref();
await ended;
