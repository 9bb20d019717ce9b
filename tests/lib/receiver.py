"""receiver.py DIRECTORY [CERTIFICATE KEY]: takes pushes in both protocols, and fails on demand.

It writes `port`, appends each request to `requests` as JSON, and appends what it accepts to `cpu`,
`waits`, `memory` and `events` as folded text. If `script` has lines, each request takes the first,
and the last stays. A line is a status with options, such as `429 after=2` or `400 pod=web-3`.
"""

import gzip
import json
import os
import ssl
import sys
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOME = Path(sys.argv[1])
LOCK = threading.Lock()
KINDS = {"cpu": "cpu", "samples": "cpu", "off_cpu": "waits", "inuse_space": "memory"}


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def packed(parts):
    numbers = []
    for data in parts:
        at = 0
        while at < len(data):
            value, at = varint(data, at)
            numbers.append(value)
    return numbers


class Message(defaultdict):
    """Each field's values, by its number. It shares no schema with ctrprof."""

    def __init__(self, data):
        super().__init__(list)
        at = 0
        while at < len(data):
            key, at = varint(data, at)
            if key & 7 == 1:
                value, at = int.from_bytes(data[at:][:8], "little"), at + 8
            else:
                value, at = varint(data, at)
            if key & 7 == 2:
                start, at = at, at + value
                value = data[start:at]
            self[key >> 3].append(value)

    def number(self, field):
        return (self[field] or [0])[0]

    def all(self, field):
        return [Message(data) for data in self[field]]

    def one(self, field):
        return Message((self[field] or [b""])[0])


def value_of(value):
    if value[5]:
        return [value_of(item) for item in value.one(5).all(1)]
    return value[1][0].decode() if value[1] else value.number(3)


def series_of(labels, group, kind, start, period, stacks):
    scale = {"cpu": period if "__name__" in labels else 1, "waits": 1000}.get(KINDS.get(kind), 1)
    lines = [f"{';'.join([group, *frames])} {value // scale}\n" for frames, value in stacks]
    return dict(labels=labels, type=kind, ms=start // 10**6, samples=len(lines), lines=lines)


def read_pprof(labels, data):
    profile = Message(gzip.decompress(data))
    text = [string.decode() for string in profile[6]]
    functions = {f.number(1): text[f.number(2)] for f in profile.all(5)}
    names = {p.number(1): [functions[n.number(1)] for n in p.all(4)] for p in profile.all(4)}
    stacks = [
        ([name for place in packed(s[1]) for name in names[place]][::-1], packed(s[2])[0])
        for s in profile.all(2)
    ]
    parts = [labels[key] for key in ("namespace", "pod", "container") if key in labels]
    group = "/".join(parts) or labels.get("cgroup", labels["service_name"])
    kind = text[profile.one(1).number(1)]
    series = series_of(labels, group, kind, profile.number(9), profile.number(12), stacks)
    return {**series, "size": len(gzip.decompress(data))}


def read_pyroscope(body):
    for series in Message(body).all(1):
        labels = {pair[1][0].decode(): pair[2][0].decode() for pair in series.all(1)}
        for raw in series.all(2):
            yield read_pprof(labels, raw[1][0])


def read_otlp(body):
    request = Message(gzip.decompress(body))
    tables = request.one(2)
    text = [string.decode() for string in tables[5]]
    functions = [text[function.number(1)] for function in tables.all(3)]
    names = [[functions[line.number(1)] for line in place.all(3)] for place in tables.all(2)]
    attributes = [(text[pair.number(1)], value_of(pair.one(2))) for pair in tables.all(6)]
    frames = [[n for place in packed(s[1]) for n in names[place]][::-1] for s in tables.all(7)]
    for resource in request.all(1):
        labels = {pair[1][0].decode(): value_of(pair.one(2)) for pair in resource.one(1).all(1)}
        keys = ("k8s.namespace.name", "k8s.pod.name", "k8s.container.name", "container.name")
        group = "/".join(labels[key] for key in keys if key in labels)
        group = group or labels.get("process.linux.cgroup", labels["service.name"])
        profile, stacks = resource.one(2).one(2), []
        for sample in profile.all(2):
            process = dict(attributes[i] for i in packed(sample[2])).get("process.executable.name")
            stack = frames[sample.number(1)]
            root = [process] if process and stack not in (["[lost]"], [process]) else []
            stacks.append((root + stack, packed(sample[4])[0]))
        kind = text[profile.one(1).number(1)]
        yield series_of(labels, group, kind, profile.number(3), profile.number(6), stacks)


def next_step():
    script = HOME / "script"
    lines = script.read_text().splitlines() if script.exists() else []
    if len(lines) > 1:
        script.write_text("\n".join(lines[1:]))
    status, *options = (lines or ["200"])[0].split()
    return int(status), dict(option.split("=") for option in options)


def append(name, text):
    with open(HOME / name, "a", encoding="utf-8") as file:
        file.write(text)


def field(number, data):
    return bytes([number << 3 | 2, len(data)]) + data


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        is_otlp = self.path.endswith("/v1development/profiles")
        series = list((read_otlp if is_otlp else read_pyroscope)(body))
        with LOCK:
            status, options = next_step()
            pods = [s["labels"].get("pod", s["labels"].get("k8s.pod.name")) for s in series]
            if "pod" in options and options["pod"] not in pods:
                status = 200
            for one in series:
                lines = "".join(one.pop("lines"))
                if status == 200 and not options.keys() & {"page", "reject"}:
                    append(KINDS.get(one["type"], "events"), lines)
            request = {"path": self.path, "headers": dict(self.headers), "bytes": len(body)}
            request.update(status=status, at=time.time(), series=series)
            append("requests", json.dumps(request) + "\n")
        if status == 0:
            self.rfile.read()  # silent until the client gives up
        else:
            self.answer(status, options, is_otlp)

    def answer(self, status, options, is_otlp):
        quoted = " ".join(self.headers.get(name, "") for name in ("Authorization", "X-Key"))
        words = f"no good: {quoted} \x1b[2J".encode()
        body = field(2, words) if is_otlp else json.dumps({"message": words.decode()}).encode()
        if status == 200:
            body = field(1, b"\x08\x03" + field(2, words)) if "reject" in options else b""
        if "page" in options:
            body = b"<html>Sign in</html>"
        self.send_response(status)
        if "after" in options:
            self.send_header("Retry-After", options["after"])
        if "until" in options:
            self.send_header(
                "Retry-After", self.date_time_string(time.time() + int(options["until"]))
            )
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", 0))), Handler)
if len(sys.argv) > 2:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[2:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
(HOME / "port").write_text(f"{server.server_port}\n")
server.serve_forever()
