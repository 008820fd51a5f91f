// A stand-in for LaunchDarkly's client-side API. The official server SDK evaluates the targeting.
//
//   node launchdarkly.mjs KEY CERTIFICATE
//
// Its first line has three ports: plain http, https, and a corporate proxy (user:secret) that leads
// every CONNECT to the https one. Tests steer it by POSTing JSON to /control/NAME; see `controls`.
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { createRequire } from "node:module";
import net from "node:net";

const require = createRequire(`${process.env.DEPS}/npm/`);
const sdk = require("@launchdarkly/node-server-sdk");
const { TestData } = require("@launchdarkly/node-server-sdk/integrations");

const CLIENT_ID = "0123456789abcdef01234567";
const PROXY_LOGIN = `Basic ${Buffer.from("user:secret").toString("base64")}`;

// `stream`, `poll` and `events` take a status to answer with, "silent", "garbage" or "stale".
const NORMAL = { stream: 0, poll: 0, events: 0, relay: false, domain: "", redirect: "" };

const data = new TestData();
const evaluator = sdk.init("unused", {
  updateProcessor: data.getFactory(),
  sendEvents: false,
  diagnosticOptOut: true,
  logger: sdk.basicLogger({ level: "none" }),
});
const streams = new Set();
let mode, requests, version, flagVersions;

async function evaluate(context) {
  const options = { clientSideOnly: true, withReasons: true };
  const state = (await evaluator.allFlagsState(context, options)).toJSON();
  const results = Object.entries(state.$flagsState)
    .filter(([key]) => flagVersions.has(key))
    .map(([key, { variation, reason, trackEvents }]) => {
      const flagVersion = flagVersions.get(key);
      return [key, { value: state[key], variation, reason, trackEvents, version, flagVersion }];
    });
  return Object.fromEntries(results);
}

function frame(name, value) {
  return `event: ${name}\ndata: ${JSON.stringify(value)}\n\n`;
}

const PING = "event: ping\ndata: \n\n";

async function announce(key) {
  version++;
  for (const { context, response } of streams) {
    const result = (await evaluate(context))[key];
    if (mode.relay) response.write(PING);
    else if (result) response.write(frame("patch", { key, ...result }));
    else response.write(frame("delete", { key, version }));
  }
}

async function trickle(response, text) {
  for (const byte of Buffer.from(text)) {
    response.write(Buffer.of(byte));
    await new Promise((resolve) => setTimeout(resolve, 1));
  }
}

const controls = {
  reset() {
    controls.drop();
    [mode, requests, version, flagVersions] = [NORMAL, [], 100, new Map()];
  },
  mode(changes) {
    mode = { ...mode, ...changes };
  },
  // Takes a flag as LaunchDarkly stores it. By default it is on and serves its first variation.
  async flag({ key = "projbox-policy", quietly = false, ...flag }) {
    flagVersions.set(key, (flagVersions.get(key) ?? 0) + 1);
    await data.usePreconfiguredFlag({
      key,
      version: 1,
      on: true,
      salt: "salt",
      clientSideAvailability: { usingEnvironmentId: true },
      fallthrough: { variation: 0 },
      ...flag,
    });
    if (!quietly) await announce(key);
  },
  async archive({ key = "projbox-policy" }) {
    flagVersions.delete(key);
    await announce(key);
  },
  // Writes to every open stream: an event, or any text followed by `padding` more bytes.
  async send({ event, value, text = frame(event, value), padding = 0, slowly = false }) {
    for (const { response } of streams) {
      if (slowly) await trickle(response, text);
      else await new Promise((resolve) => response.write(text + "x".repeat(padding), resolve));
    }
  },
  drop() {
    for (const { response } of streams) response.destroy();
    streams.clear();
  },
  state: () => ({ streams: streams.size, requests }),
};

const services = {
  async poll(response, context) {
    response.writeHead(200, { "Content-Type": "application/json" });
    response.end(JSON.stringify(await evaluate(context)));
  },
  async stream(response, context) {
    const stream = { context, response };
    response.writeHead(200, { "Content-Type": "text/event-stream; charset=utf-8" });
    response.write(`:\n${mode.relay ? PING : frame("put", await evaluate(context))}`);
    streams.add(stream);
    response.on("close", () => streams.delete(stream));
  },
  events(response) {
    response.writeHead(202).end();
  },
};

const ROUTES = {
  poll: /^GET \/sdk\/evalx\/([^/]+)\/contexts\/([\w=-]+)$/,
  stream: /^GET \/eval\/([^/]+)\/([\w=-]+)$/,
  events: /^POST \/events\/bulk\/([^/]+)$/,
};

function serve(request, response, path, body) {
  const line = `${request.method} ${path}`;
  const kind = Object.keys(ROUTES).find((name) => ROUTES[name].test(line));
  if (!kind) return response.writeHead(404).end();
  const [, id, encoded] = ROUTES[kind].exec(line);
  const context = encoded && JSON.parse(Buffer.from(encoded, "base64url"));
  const { headers } = request;
  requests.push({ kind, context, headers, body });

  if (mode.redirect && !request.socket.encrypted)
    return response.writeHead(307, { Location: mode.redirect + request.url }).end();
  if (id !== CLIENT_ID || (mode.domain && headers.host.replace(/^\w+\./, "") !== mode.domain))
    return response.writeHead(404).end();
  if (mode[kind] === "silent") return undefined;
  if (mode[kind] === "garbage") return response.end('{"error": "try the other door"}');
  if (mode[kind] === "stale") return response.end('{"projbox-policy": {"value": {}, "version": 0}}');
  if (mode[kind]) return response.writeHead(mode[kind]).end();
  return services[kind](response, context);
}

async function handle(request, response) {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  await new Promise((resolve) => request.on("end", resolve));
  const body = chunks.length ? JSON.parse(Buffer.concat(chunks)) : {};
  const path = new URL(request.url, "http://localhost").pathname;
  const control = /^\/control\/(\w+)$/.exec(path);
  if (control) response.end(JSON.stringify(await controls[control[1]](body)));
  else serve(request, response, path, body);
}

function listen(server) {
  return new Promise((resolve) => server.listen(0, "127.0.0.1", () => resolve(server.address().port)));
}

const [key, cert] = process.argv.slice(2).map((path) => readFileSync(path));
controls.reset();
await evaluator.waitForInitialization({ timeout: 20 });
const plainPort = await listen(http.createServer(handle));
const tlsPort = await listen(https.createServer({ key, cert }, handle));

const proxy = http.createServer((request, response) => response.writeHead(405).end());
proxy.on("connect", (request, client) => {
  client.on("error", () => {});
  if (request.headers["proxy-authorization"] !== PROXY_LOGIN)
    return client.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
  requests.push({ kind: "proxy", target: request.url });
  const upstream = net.connect(tlsPort, "127.0.0.1").on("error", () => client.destroy());
  client.write("HTTP/1.1 200 OK\r\n\r\n");
  return client.pipe(upstream).pipe(client);
});
console.log(plainPort, tlsPort, await listen(proxy));
