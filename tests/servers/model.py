#!/usr/bin/env python3
"""A stand-in for the Anthropic, OpenAI and Gemini model APIs.

It has the agent run each line of SCRIPT with its shell tool, then says "all done". For Anthropic's
API, a line `tool NAME JSON` calls another tool. SCRIPT is read
again for each request. After the port, it prints a JSON line for each request: `path`, the `key`
that came with it, and the `result` of the latest command. It appends each request's body to
SCRIPT.requests.

    claude   ANTHROPIC_BASE_URL=http://HOST:PORT
    codex    -c openai_base_url=http://HOST:PORT/v1
    gemini   GOOGLE_GEMINI_BASE_URL=http://HOST:PORT
"""

import argparse
import json
import ssl
import sys
import uuid
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from web import WebServer

DONE = "all done"


def call_id(step):
    """Carries the step, since some agents send only the latest result and no history."""
    return f"call_{step}_{uuid.uuid4().hex}"


def step_after(ids):
    return int(ids[-1].split("_")[1]) + 1 if ids else 0


class Anthropic:
    def __init__(self, request):
        self.request = request
        blocks = [
            block
            for message in request.get("messages", [])
            if isinstance(message["content"], list)
            for block in message["content"]
            if block["type"] == "tool_result"
        ]
        self.results = [block.get("content") for block in blocks]
        self.step = step_after([block["tool_use_id"] for block in blocks])
        self.names = [tool.get("name", "") for tool in request.get("tools", [])]
        self.tool = self.find("bash") or ("bash" if "thread" in request else None)

    def find(self, wanted):
        """An adapter may put a tool of its own, as mcp__SERVER__NAME, in the place of one."""
        return next(
            (n for n in self.names if n.split("__")[-1].lower() == wanted), None
        )

    def events(self, command):
        if command:
            block = {
                "type": "tool_use",
                "id": call_id(self.step),
                "name": self.tool,
                "input": {},
            }
            arguments = json.dumps(
                {
                    "command": command,
                    "description": "Run the next step",
                    "timeout": 120000,
                }
            )
            if command.startswith("tool "):
                _, name, arguments = command.split(" ", 2)
                block["name"] = self.find(name.lower())
            delta = {"type": "input_json_delta", "partial_json": arguments}
        else:
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": DONE}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": self.request.get("model"),
            "content": [],
            "usage": usage,
        }
        stop = {"stop_reason": "tool_use" if command else "end_turn"}
        return [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]


class OpenAI:
    tool = "exec"

    def __init__(self, request):
        outputs = [
            i for i in request["input"] if i.get("type") == "custom_tool_call_output"
        ]
        self.results = [item["output"] for item in outputs]
        self.step = step_after([item["call_id"] for item in outputs])
        # A request for JSON asks for a session's title.
        if request.get("text", {}).get("format"):
            self.tool = None

    def events(self, command):
        if command:
            arguments = json.dumps(
                {"cmd": command, "login": False, "yield_time_ms": 30000}
            )
            item = {
                "type": "custom_tool_call",
                "call_id": call_id(self.step),
                "name": self.tool,
                "input": f"text(await tools.exec_command({arguments}))",
            }
        else:
            content = [{"type": "output_text", "text": DONE}]
            item = {"type": "message", "role": "assistant", "content": content}
        response = {"id": f"resp_{uuid.uuid4().hex}"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]


class Gemini:
    def __init__(self, request):
        self.results = [
            part["functionResponse"]["response"]
            for content in request["contents"]
            for part in content["parts"]
            if "functionResponse" in part
        ]
        self.step = len(self.results)
        self.tool = "run_shell_command" if request.get("tools") else None

    def events(self, command):
        call = {"name": self.tool, "args": {"command": command}}
        part = {"functionCall": call} if command else {"text": DONE}
        candidate = {
            "content": {"role": "model", "parts": [part]},
            "finishReason": "STOP",
        }
        return [{"candidates": [candidate], "usageMetadata": {"totalTokenCount": 1}}]


APIS = {"/messages": Anthropic, "/responses": OpenAI, ":streamGenerateContent": Gemini}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, status, body="", content_type="text/plain"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def record(self, path, results):
        names = ("x-api-key", "x-goog-api-key", "authorization")
        key = next((self.headers[name] for name in names if name in self.headers), None)
        entry = {"path": path, "key": key, "result": results[-1] if results else None}
        sys.stdout.write(json.dumps(entry) + "\n")
        sys.stdout.flush()

    def do_GET(self):
        # 426 makes Codex fall back from WebSocket to plain requests at once.
        self.reply(426 if "Upgrade" in self.headers else 404)

    def do_POST(self):
        body = self.read_body()
        path = self.path.partition("?")[0]
        api = next((api for end, api in APIS.items() if path.endswith(end)), None)
        turn = api(json.loads(body)) if api else None
        self.record(path, turn.results if turn else [])
        with open(f"{self.server.script}.requests", "ab") as requests:
            requests.write(body + b"\n")
        if not turn:
            self.reply(404)
            return
        commands = [
            line for line in self.server.script.read_text().splitlines() if line
        ]
        command = (
            commands[turn.step] if turn.tool and turn.step < len(commands) else None
        )
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in turn.events(command)
        )
        self.reply(200, stream, "text/event-stream")


class Server(WebServer):
    def handle_error(self, request, client_address):
        # Agents drop their idle connections as they exit.
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("script", type=Path)
    parser.add_argument("--address", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--tls", nargs=2, metavar=("CERTIFICATE", "KEY"))
    options = parser.parse_args()

    server = Server((options.address, options.port), Handler)
    server.script = options.script
    if options.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*options.tls)
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
