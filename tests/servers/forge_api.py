#!/usr/bin/env python3
"""As much of GitHub's and GitLab's APIs as gh and glab need, for the repository team/app.

Pull request 1 is somebody else's. After the port, it prints "METHOD PATH BODY" for each request.
"""

import argparse
import json
import re
import ssl
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

from web import WebServer

BASE = "https://forge.test/team/app"
NOW = "2024-01-01T00:00:00Z"
pulls = [{"title": "Their work", "body": "their text", "branch": "theirs"}]


def github_pull(number):
    pull = pulls[number - 1]
    return {
        "id": f"PR_{number}",
        "number": number,
        "url": f"{BASE}/pull/{number}",
        "state": "OPEN",
        "title": pull["title"],
        "body": pull["body"],
        "headRefName": pull["branch"],
        "baseRefName": "main",
        "headRepositoryOwner": {"login": "team"},
        "author": {"login": "me"},
    }


def github(request):
    query, variables = request["query"], request.get("variables") or {}
    given = variables.get("input", {})
    if "__type(" in query:
        return {name: {"fields": []} for name in re.findall(r"(\w+): __type", query)}
    if "createPullRequest" in query:
        pulls.append({**given, "branch": given["headRefName"]})
        return {"createPullRequest": {"pullRequest": github_pull(len(pulls))}}
    if "updatePullRequest" in query:
        pulls[int(given["pullRequestId"][3:]) - 1].update(given)
        return {}
    if "addComment" in query:
        return {
            "addComment": {"commentEdge": {"node": {"url": f"{BASE}/pull/1#comment"}}}
        }
    if "PullRequestStatusChecks" in query:
        check = {
            "__typename": "CheckRun",
            "name": "unit-tests",
            "status": "COMPLETED",
            "conclusion": "SUCCESS",
        }
        commit = {"statusCheckRollup": {"contexts": {"nodes": [check]}}}
        return {"node": {"statusCheckRollup": {"nodes": [{"commit": commit}]}}}
    if "PullRequestByNumber" in query:
        return {"repository": {"pullRequest": github_pull(variables["pr_number"])}}
    if "pullRequests(" in query:
        found = [
            github_pull(i + 1)
            for i, pull in enumerate(pulls)
            if variables.get("headRefName") in (None, pull["branch"])
        ]
        return {"repository": {"pullRequests": {"nodes": found}}}
    if "RepositoryInfo" in query:
        return {
            "repository": {
                "id": "R_1",
                "name": "app",
                "owner": {"login": "team"},
                "viewerPermission": "WRITE",
                "defaultBranchRef": {"name": "main"},
            }
        }
    return {}


def gitlab_pull(number):
    pull = pulls[number - 1]
    return {
        "id": number,
        "iid": number,
        "project_id": 1,
        "state": "opened",
        "created_at": NOW,
        "web_url": f"{BASE}/-/merge_requests/{number}",
        "title": pull["title"],
        "description": pull["body"],
        "source_branch": pull["branch"],
        "target_branch": "main",
        "author": {"username": "me"},
    }


def gitlab(method, path, query, given):
    pipeline = {
        "id": 5,
        "project_id": 1,
        "status": "success",
        "ref": "work",
        "created_at": NOW,
        "updated_at": NOW,
        "user": {"username": "me"},
    }
    if path == "":
        return {
            "id": 1,
            "path_with_namespace": "team/app",
            "default_branch": "main",
            "web_url": BASE,
            "http_url_to_repo": f"{BASE}.git",
            "merge_requests_enabled": True,
            "merge_requests_access_level": "enabled",
        }
    if path == "/merge_requests" and method == "POST":
        pulls.append(
            {
                **given,
                "body": given.get("description"),
                "branch": given["source_branch"],
            }
        )
        return gitlab_pull(len(pulls))
    if path == "/merge_requests":
        return [
            gitlab_pull(i + 1)
            for i, pull in enumerate(pulls)
            if pull["branch"] in query.get("source_branch", [pull["branch"]])
        ]
    if number := re.fullmatch(r"/merge_requests/(\d+)", path):
        pulls[int(number[1]) - 1].update(given)
        return gitlab_pull(int(number[1]))
    if method == "POST":
        return {"id": "1", "notes": [{"id": 1}]} if "discussions" in path else {"id": 1}
    if path.endswith("/jobs"):
        return [{"id": 9, "name": "unit-tests", "status": "success", "stage": "test"}]
    if path.startswith("/pipelines"):
        return [pipeline] if path == "/pipelines" else pipeline
    return [] if path.endswith(("notes", "discussions", "variables")) else {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, given):
        url = urlsplit(self.path)
        if url.path == "/api/graphql":
            return {"data": github(given)}
        if project := re.match(r"/api/v4/projects/[^/]+(.*)", url.path):
            return gitlab(self.command, project[1], parse_qs(url.query), given)
        if "/actions/runs/" in url.path:
            return {"id": 7, "status": "completed", "conclusion": "success"}
        return {"installed_version": "3.18.0", "id": 1, "username": "me"}

    def serve(self):
        given = json.loads(
            self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}"
        )
        print(self.command, self.path, json.dumps(given), flush=True)
        known = options.token in str(self.headers)
        body = json.dumps(self.answer(given or {}) if known else {}).encode()
        self.send_response(200 if known else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve


parser = argparse.ArgumentParser(description=__doc__)
for name in ("certificate", "key", "token"):
    parser.add_argument(name)
options = parser.parse_args()

# gh takes no port.
server = WebServer(("forge.test", 443), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(options.certificate, options.key)
server.socket = context.wrap_socket(
    server.socket, server_side=True, do_handshake_on_connect=False
)
print(server.server_port, flush=True)
server.serve_forever()
