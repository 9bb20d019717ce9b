"""Slow and greedy clients for a `ctrprof serve` that a test has started.

    http_clients.py SCENARIO PORT-OR-SOCKET [STORE]

The port is on 127.0.0.1. A scenario asserts order and outcome. PATIENCE only keeps a failure from
hanging.
"""

import contextlib
import gzip
import os
import select
import socket
import sys
import threading
import time

PATIENCE = 90
MAX_CONNECTIONS = 256
MAX_PROTECTED = 224
MAX_PROFILES = 32
TOKEN = "s3cret"
PARTIAL = b"GET /metrics HTTP/1.1\r\nX-Slow: "


def connect(first_bytes):
    address = sys.argv[2]
    is_port = address.isdigit()
    client = socket.socket(socket.AF_INET if is_port else socket.AF_UNIX)
    client.settimeout(PATIENCE)
    client.connect(("127.0.0.1", int(address)) if is_port else address)
    client.sendall(first_bytes)
    return client


def request(path, token=TOKEN, close=True):
    lines = [f"GET {path} HTTP/1.1", "Host: localhost"]
    lines += [f"Authorization: Bearer {token}"] if token else []
    lines += ["Connection: close"] if close else []
    return ("\r\n".join(lines) + "\r\n\r\n").encode()


def read_all(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


def status_of(reply):
    return int(reply.split(b" ", 2)[1])


def is_complete(reply):
    head, body = reply.split(b"\r\n\r\n", 1)
    return f"Content-Length: {len(body)}".encode() in head.split(b"\r\n")


def get(path, token=TOKEN):
    return status_of(read_all(connect(request(path, token))))


def has(client, event, wait=0):
    poller = select.poll()
    poller.register(client, event)
    return bool(poller.poll(wait * 1000))


def is_closed(client, wait=0):
    return has(client, select.POLLRDHUP, wait)


def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)


def send_a_byte(client):
    try:
        client.send(b"x")
    except OSError:
        pass


def deadline():
    """A client that is never idle, and never finishes, is dropped. A long profile is not."""
    profile = connect(request("/folded?seconds=12"))
    slow = connect(PARTIAL)
    until(lambda: send_a_byte(slow) or is_closed(slow), "the slow client is dropped")
    assert status_of(read_all(profile)) == 200


def oldest_first():
    """A new client replaces the oldest with no admitted request, and only that one."""
    admitted = connect(request("/folded?seconds=300"))
    idle = connect(request("/healthz", token=None, close=False))
    assert status_of(idle.recv(4096)) == 200
    slow = [connect(PARTIAL) for _ in range(MAX_CONNECTIONS - 2)]
    newer = []
    for victim in [idle] + slow[:8]:
        newer.append(connect(request("/healthz", token=None, close=False)))
        assert status_of(newer[-1].recv(4096)) == 200
        assert is_closed(victim), "the oldest was not the one dropped"
    assert not any(is_closed(client) for client in [admitted] + slow[8:] + newer)
    slow[8].sendall(b"x\r\n" + request("/").split(b"\r\n", 1)[1])
    assert status_of(read_all(slow[8])) == 200


def crowd():
    """Others are served while twice as many clients as there is room for keep coming back."""
    openings = [PARTIAL, b"", request("/healthz", None, False) * 50, request("/metrics", None)]
    clients = [connect(openings[n % 4]) for n in range(2 * MAX_CONNECTIONS)]
    done = threading.Event()
    reopened = 0

    def come_back():
        nonlocal reopened
        while not done.wait(0.01):
            for n, client in enumerate(clients):
                if is_closed(client):
                    client.close()
                    clients[n] = connect(openings[n % 4])
                    reopened += n % 4 == 0

    thread = threading.Thread(target=come_back)
    thread.start()
    try:
        until(lambda: reopened >= MAX_CONNECTIONS, "slow clients have been dropped")
        for _ in range(5):
            assert get("/healthz", token=None) == 200
            assert get("/metrics") == 200
        assert get("/folded?seconds=1") == 200
        assert thread.is_alive()
    finally:
        done.set()
        thread.join()


def slow_reader():
    """A reply that is read a byte at a time is dropped before it is complete."""
    store = Store(stacks=2000)
    client = connect(request("/folded?seconds=1"))  # more than a Unix socket buffers
    store.feed_until(lambda: has(client, select.POLLIN), "the reply starts")
    reply = bytearray()
    until(lambda: reply.extend(client.recv(1)) or is_closed(client), "the reader is dropped")
    reply += read_all(client)
    assert status_of(reply) == 200 and not is_complete(reply)


def many_slow_readers():
    """When stalled readers hold all the room for replies, a new request replaces the oldest."""
    store = Store(stacks=2000, containers=500)
    readers = [connect(request("/metrics"))]
    assert has(readers[0], select.POLLIN, PATIENCE)
    readers += [connect(request("/metrics")) for _ in range(MAX_PROTECTED - 1)]
    store.feed_until(lambda: all(has(r, select.POLLIN) for r in readers), "all replies start")
    assert get("/healthz") == 200
    until(lambda: get("/metrics") == 200, "another client is served")
    assert is_closed(readers[0]) and not is_closed(readers[-1])
    assert not is_complete(read_all(readers[0])) and is_complete(read_all(readers[-1]))


def building():
    """/healthz is answered again and again between the first big flame graph and the last."""
    store = Store(stacks=5000)
    clients = [connect(request("/flame?seconds=1")) for _ in range(MAX_PROFILES)]

    def answered():
        return sum(has(client, select.POLLIN) for client in clients)

    store.feed_until(answered, "the first flame graph comes")
    rounds = set()
    limit = time.monotonic() + PATIENCE
    while (before := answered()) < len(clients):
        assert get("/healthz") == 200 and time.monotonic() < limit
        if answered() == before:
            rounds.add(before)
    print(f"/healthz was answered within {len(rounds)} of the {len(clients) - 1} gaps")
    assert len(rounds) >= 8
    assert all(status_of(read_all(client)) == 200 for client in clients)


def protocol():
    """Pipelined requests are answered in order, and a body is never taken for a request."""
    first = request("/metrics", close=False) + request("/nothing", close=False)
    reply = read_all(connect(first + request("/healthz")))
    assert [int(part[:3]) for part in reply.split(b"HTTP/1.1 ")[1:]] == [200, 404, 200]
    body = request("/nothing")
    for header, framed in (
        (f"Content-Length: {len(body)}", body),
        ("Transfer-Encoding: chunked", b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)),
    ):
        first = f"GET /healthz HTTP/1.1\r\n{header}\r\n\r\n".encode() + framed
        replies = read_all(connect(first + request("/healthz"))).split(b"HTTP/1.1 ")[1:]
        assert [int(reply[:3]) for reply in replies] == [200, 200]
        assert all(is_complete(reply) for reply in replies)
    half_closed = connect(request("/metrics"))
    half_closed.shutdown(socket.SHUT_WR)
    assert is_complete(read_all(half_closed))
    for head in ("GET /healthz HTTP/1.0\n\n", "GET http://localhost/healthz HTTP/1.0\r\n\r\n"):
        assert read_all(connect(head.encode())).endswith(b"\r\n\r\nok\n")
    assert read_all(connect(b"HEAD /healthz HTTP/1.0\r\n\r\n")).endswith(b"\r\n\r\n")
    for head in (
        "GET /healthz",
        "GET /healthz HTTP/2.0",
        "GET /health\0z HTTP/1.1",
        "GET /healthz HTTP/1.1\r\nno colon",
        "GET /healthz HTTP/1.1\r\nContent-Length: -1",
    ):
        assert status_of(read_all(connect(f"{head}\r\n\r\n".encode()))) == 400, head


def endless_input():
    """The server does not buffer whatever it is sent, and survives clients that vanish."""
    chunked = b"GET /healthz HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    client = connect(chunked)
    sent = 0
    with client, contextlib.suppress(ConnectionError):
        while sent < 2**22:
            sent += client.send(b"0" * 4096)
    assert sent < 2**22, "a chunk's size line has no limit"
    head = b"GET /folded?seconds=1 HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n"
    for opening in (b"", PARTIAL, chunked, head, head + b"x", request("/metrics", close=False) * 9):
        for _ in range(8):
            connect(opening).close()
    assert get("/folded?seconds=1") == 200


def few_descriptors():
    """When descriptors run out before connections do, the oldest is dropped all the same."""
    slow = [connect(PARTIAL) for _ in range(100)]
    assert get("/nothing") == 404
    assert is_closed(slow[0]) and not is_closed(slow[-1])


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def make_pprof(stacks, containers):
    """One second of distinct stacks, 16 frames deep."""
    strings = ["", "samples", "count", "cgroup"] + [f"function_{n:06}" for n in range(64)]
    first_cgroup = len(strings)
    strings += [f"/made-up/{n:0100}" for n in range(containers)]
    parts = [field(1, field(1, 1) + field(2, 2)), field(9, time.time_ns()), field(10, 10**9)]
    for n in range(1, 65):
        parts.append(field(4, field(1, n) + field(4, field(1, n))))
        parts.append(field(5, field(1, n) + field(2, 3 + n)))
    for n in range(stacks):
        frames = bytes(1 + 4 * depth + (n >> 2 * (depth % 8) & 3) for depth in range(16))
        label = field(1, 3) + field(2, first_cgroup + n % containers)
        parts.append(field(2, field(1, frames) + field(2, 1) + field(3, label)))
    return gzip.compress(b"".join(parts + [field(6, text.encode()) for text in strings]))


class Store:
    """Stands in for a recorder daemon: adds big intervals to the store that the server follows."""

    def __init__(self, stacks, containers=1):
        self.pprof = make_pprof(stacks, containers)
        self.number = 0
        self.feed_until(lambda: get("/metrics") == get("/healthz") == 200, "it has samples")

    def add_interval(self):
        self.number += 1
        end = time.time_ns() // 10**6
        temporary = os.path.join(sys.argv[3], ".new")
        with open(temporary, "wb") as file:
            file.write(self.pprof)
        name = f"{self.number:010}-{end - 1000}-{end}-1-0.pb.gz"
        os.rename(temporary, os.path.join(sys.argv[3], name))

    def feed_until(self, condition, what):
        limit = time.monotonic() + PATIENCE
        while True:
            self.add_interval()
            for _ in range(40):
                if condition():
                    return
                time.sleep(0.01)
            assert time.monotonic() < limit, f"gave up waiting until {what}"


SCENARIOS = (
    deadline,
    oldest_first,
    crowd,
    slow_reader,
    many_slow_readers,
    building,
    protocol,
    endless_input,
    few_descriptors,
)

if __name__ == "__main__":
    {scenario.__name__: scenario for scenario in SCENARIOS}[sys.argv[1]]()
