// LaunchDarkly's official client SDK, as a second opinion on what a stream of events amounts to.
//
//   node launchdarkly_client.mjs URL CLIENT_ID STORAGE_DIR
//
// Whenever the flag `step` changes, it prints that step and the value of `projbox-policy`.
import { createRequire } from "node:module";

const sdk = createRequire(`${process.env.DEPS}/npm/`)("launchdarkly-node-client-sdk");
const [url, id, localStoragePath] = process.argv.slice(2);

const client = sdk.initialize(
  id,
  { kind: "user", key: "reference" },
  {
    baseUrl: url,
    streamUrl: url,
    eventsUrl: url,
    localStoragePath,
    streaming: true,
    evaluationReasons: true,
    sendEvents: false,
    diagnosticOptOut: true,
    logger: sdk.basicLogger({ level: "none" }),
  },
);
client.on("change:step", (step) => {
  console.log(JSON.stringify({ step, value: client.variation("projbox-policy", null) }));
});
