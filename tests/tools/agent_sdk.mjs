// Runs one prompt through Claude's Agent SDK.
//
//   agent_sdk.mjs PATH_TO_CLAUDE [OPTIONS_AS_JSON]
import { createRequire } from "node:module";

const path = createRequire(`${process.env.DEPS}/npm/`).resolve("@anthropic-ai/claude-agent-sdk");
const { query } = await import(path);
const options = {
  pathToClaudeCodeExecutable: process.argv[2],
  allowedTools: ["Bash"],
  stderr: (text) => process.stderr.write(text),
  ...JSON.parse(process.argv[3] ?? "{}"),
};

for await (const message of query({ prompt: "go", options })) {
  if (message.type === "result") console.log(message.session_id, message.result);
}
