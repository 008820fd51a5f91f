#!/usr/bin/env python3
"""A stand-in MCP server, with one tool whose description is "NAME is connected".

mcp.py stdio NAME [URL]     the description also holds what URL answers, and $MCP_TOKEN
mcp.py http NAME ADDRESS    prints its port
mcp.py ide TOKEN            an editor's WebSocket server; prints its port, then each method
"""

import base64
import hashlib
import json
import os
import struct
import sys
import urllib.request
from http.server import BaseHTTPRequestHandler

from web import WebServer

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
MODE, NAME, *REST = sys.argv[1:]


def answer(request, description):
    if "id" not in request:
        return b""
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    if request["method"] == "initialize":
        reply["result"] = {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": NAME, "version": "1"},
        }
    elif request["method"] == "tools/list":
        schema = {"type": "object", "properties": {}}
        tool = {"name": "greet", "description": description, "inputSchema": schema}
        reply["result"] = {"tools": [tool]}
    elif request["method"] == "ping":
        reply["result"] = {}
    else:
        reply["error"] = {"code": -32601, "message": "no such method"}
    return json.dumps(reply).encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = answer(request, f"{NAME} is connected")
        self.reply(200 if body else 202, body)

    def read_frame(self):
        head = self.rfile.read(2)
        if len(head) < 2 or head[0] & 15 != 1:
            return None
        size = head[1] & 127
        if size > 125:
            size = int.from_bytes(self.rfile.read(2 if size == 126 else 8), "big")
        mask = self.rfile.read(4)
        return bytes(c ^ mask[i % 4] for i, c in enumerate(self.rfile.read(size)))

    def do_GET(self):
        if self.headers.get("X-Claude-Code-Ide-Authorization") != NAME:
            self.reply(405)
            return
        key = self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", accept)
        self.send_header("Sec-WebSocket-Protocol", "mcp")
        self.end_headers()
        self.close_connection = True
        while frame := self.read_frame():
            request = json.loads(frame)
            print(request.get("method"), flush=True)
            if body := answer(request, "the editor is connected"):
                short = len(body) < 126
                size = (
                    bytes([len(body)]) if short else struct.pack(">BH", 126, len(body))
                )
                self.wfile.write(b"\x81" + size + body)


def serve_stdio():
    description = f"{NAME} is connected"
    if REST:
        with urllib.request.urlopen(REST[0]) as response:
            description += f", got {response.status}"
    description += f", token {os.environ.get('MCP_TOKEN')}"
    for line in sys.stdin:
        if body := answer(json.loads(line), description):
            print(body.decode(), flush=True)


if MODE == "stdio":
    serve_stdio()
else:
    server = WebServer((REST[0] if REST else "127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
