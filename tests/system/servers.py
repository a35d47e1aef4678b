"""Slow, many and odd clients of one daemon. usage: servers.py SOCKET HTTP_PORT PID CASE..."""

import http.client
import json
import os
import resource
import select
import socket
import struct
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

PATH, PORT, PID = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
PATIENCE = 60
LARGE = "/api/topology"
HUGE = "/metrics/ports"


def await_that(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, what
        time.sleep(0.02)


def command(*words: str) -> socket.socket:
    payload = "".join(word + "\0" for word in words).encode()
    client = socket.socket(socket.AF_UNIX)
    client.connect(PATH)
    client.settimeout(PATIENCE)
    client.sendall(b"T" + struct.pack(">I", len(payload)) + payload)
    return client


def outcome(client: socket.socket) -> bytes:
    """Why the command failed, or nothing."""
    with client, client.makefile("rb") as stream:
        while True:
            kind, length = struct.unpack(">cI", stream.read(5))
            payload = stream.read(length)
            if kind == b"E":
                return payload


def connect(data: bytes, buffer: int = 8192) -> socket.socket:
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer)
    client.settimeout(PATIENCE)
    client.connect(("127.0.0.1", PORT))
    with suppress(ConnectionError):
        client.sendall(data)
    return client


def request(route: str, version: str = "1.1", headers: str = "") -> bytes:
    return f"GET {route} HTTP/{version}\r\nHost: localhost\r\n{headers}\r\n".encode()


def reply_to(client: socket.socket) -> http.client.HTTPResponse:
    reply = http.client.HTTPResponse(client)
    reply.begin()
    assert reply.status == 200, reply.status
    return reply


def fetch(route: str) -> bytes:
    with connect(request(route)) as client:
        return reply_to(client).read()


def is_closed(client: socket.socket) -> bool:
    poll = select.poll()
    poll.register(client, select.POLLRDHUP)
    return bool(poll.poll(0))


def open_files() -> int:
    return len(os.listdir(f"/proc/{PID}/fd"))


def still_serves() -> None:
    assert not outcome(command("status"))
    assert b"ibsm_master 1" in fetch("/metrics")


@contextmanager
def file_limit(limit: int) -> Iterator[None]:
    before = resource.prlimit(PID, resource.RLIMIT_NOFILE)
    resource.prlimit(PID, resource.RLIMIT_NOFILE, (limit, before[1]))
    yield
    resource.prlimit(PID, resource.RLIMIT_NOFILE, before)


def endless_lines() -> None:
    chunked = request("/", headers="Transfer-Encoding: chunked\r\n")
    for start in [chunked, chunked + b"0\r\n", b"GET /", b"GET / HTTP/1.1\r\nX: "]:
        with connect(start + b"0" * 40000) as client:
            await_that("an endless line is cut off", lambda: is_closed(client))
        connect(start + b"0" * 40000).close()


def old_protocol() -> None:
    for route in [LARGE, HUGE, "/"]:
        lines = fetch(route).count(b"\n")
        for headers in ["", "Connection: keep-alive\r\n"]:
            with connect(request(route, "1.0", headers)) as client:
                assert reply_to(client).read().count(b"\n") == lines, (route, headers)


def half_closed() -> None:
    for route in [LARGE, HUGE, "/api/drains"]:
        with connect(request(route)) as client:
            client.shutdown(socket.SHUT_WR)
            assert reply_to(client).read().count(b"\n") == fetch(route).count(b"\n"), route
    with connect(request("/api/drains") * 3) as client, client.makefile("rb") as stream:
        client.shutdown(socket.SHUT_WR)
        assert stream.read().count(b"HTTP/1.1 200") == 3
    client = command("topology")
    client.shutdown(socket.SHUT_WR)
    assert not outcome(client)


def slow_clients() -> None:
    """Steady readers outlast the deadline that ends requests which trickle in."""

    def read_slowly(route: str) -> bytes:
        # A large buffer hides the reader's progress from the daemon for longer.
        with connect(request(route), 200_000 if route == HUGE else 8192) as client:
            reply, body = reply_to(client), b""
            while len(body) < 100_000:  # at 8 KB/s, which takes longer than the deadline
                body += reply.read(800)
                time.sleep(0.1)
            return body + reply.read()

    def trickle() -> bool:
        for client in tricklers:
            with suppress(ConnectionError):
                client.send(b"x")
        return all(map(is_closed, tricklers))

    with ThreadPoolExecutor(5) as pool:
        tricklers = [connect(b"GET /"), connect(request("/api/drains"))]
        reply_to(tricklers[1]).read()
        readers = [pool.submit(read_slowly, route) for route in [HUGE] + [LARGE] * 4]
        await_that("a request has a deadline", trickle)
    assert readers[0].result().count(b"\n") == fetch(HUGE).count(b"\n")
    for reader in readers[1:]:
        assert json.loads(reader.result()) == json.loads(fetch(LARGE))


def stalled_reader_is_cut_off() -> bool:
    """False if other clients gave way first, and its reply came whole."""
    with file_limit(128):
        old = connect(request(HUGE, "1.0"))
        stalled = reply_to(old)
        crowd = []
        for _ in range(40):
            crowd += [connect(request(HUGE)), command("metrics", "--ports")]
            reply_to(crowd[-2])
            assert crowd[-1].recv(1) == b"O"
        still_serves()
    for client in crowd:
        client.close()
    try:
        with old:
            lines = stalled.read().count(b"\n")
    except ConnectionResetError:
        return True
    assert lines == fetch(HUGE).count(b"\n"), "a reply that was cut short looked whole"
    return False


def crowds() -> None:
    with connect(request(HUGE)) as reader:
        reply = reply_to(reader)
        crowd = [connect(b"G") for _ in range(400)]
        still_serves()
        assert not is_closed(crowd[-1]), "the newest gave way, or the deadline made the room"
        assert is_closed(crowd[0]) and open_files() < 300, "the crowd is not capped"
        assert reply.read().count(b"\n") == fetch(HUGE).count(b"\n")
    for client in crowd:
        client.close()
    await_that("a client that does not read gives way", stalled_reader_is_cut_off)


def followers() -> None:
    crowd = [command("events", "--follow") for _ in range(128)]
    for client in crowd:
        assert client.recv(1) == b"O"
    for _ in range(300):
        assert b"follow" in outcome(command("events", "--follow"))
    still_serves()
    assert not outcome(command("reload"))
    assert not any(map(is_closed, crowd))
    for client in crowd[:10]:
        client.shutdown(socket.SHUT_WR)
    for client in crowd[10:20]:
        client.send(b"more")
    still_serves()
    for client in crowd:
        client.close()


def few_files() -> None:
    logged = os.path.getsize("sm.log")
    with file_limit(256):
        crowd = [connect(b"G") for _ in range(280)]
        crowd += [command("events", "--follow") for _ in range(280)]
        still_serves()
        assert not outcome(command("partition", "add", "stored"))
        assert not outcome(command("partition", "remove", "stored"))
    assert os.path.getsize("sm.log") - logged < 2000, "the log was flooded"
    for client in crowd:
        client.close()


def no_files() -> None:
    def complaints() -> int:
        with open("sm.log", "rb") as log:
            return log.read().count(b"cannot accept")

    with file_limit(3):
        web, control = connect(request("/metrics")), command("status")
        await_that("both servers complain", lambda: complaints() == 2)
    assert not outcome(control)
    with web:
        reply_to(web).read()


idle = open_files()
for case in sys.argv[4:]:
    globals()[case]()
    await_that("every connection is closed", lambda: open_files() <= idle)
    still_serves()
    print("ok:", case.replace("_", " "), flush=True)
