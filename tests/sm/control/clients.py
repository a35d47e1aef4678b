"""Badly behaved clients of one daemon. usage: clients.py SOCKET HTTP_PORT

Each misbehaves and stays connected, and the daemon must still answer a good client."""

import socket
import struct
import sys
import urllib.request

PATH, PORT = sys.argv[1], int(sys.argv[2])


def frame(kind: bytes, payload: bytes) -> bytes:
    return kind + struct.pack(">I", len(payload)) + payload


def control(data: bytes) -> socket.socket:
    client = socket.socket(socket.AF_UNIX)
    client.connect(PATH)
    client.settimeout(60)
    client.sendall(data)
    return client


def http(data: bytes) -> socket.socket:
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    client.settimeout(60)
    client.connect(("127.0.0.1", PORT))
    client.sendall(data)
    return client


def answer(client: socket.socket) -> tuple[bytes, bytes]:
    """The output and the failure."""
    output = b""
    with client, client.makefile("rb") as stream:
        while True:
            kind, length = struct.unpack(">cI", stream.read(5))
            if kind == b"E":
                return output, stream.read(length)
            output += stream.read(length)


def fetch(route: str) -> bytes:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{PORT}{route}", timeout=60) as reply:
        return bytes(reply.read())


def still_serves(after: str) -> None:
    output, failure = answer(control(frame(b"T", b"status\0")))
    assert b"master" in output and not failure, (after, failure)
    assert b"ibsm_master 1" in fetch("/metrics"), after
    print("ok: still serves after", after)


for request, complaint in [
    (b"GET / HTTP/1.0\r\n\r\n", b"does not understand"),
    (b"T\xff\xff\xff\xff", b"longer than"),
    (b"F\xff\xff\xff\xff", b"64 MiB"),
    (frame(b"T", b""), b"no command"),
    (frame(b"J", b"\xff\x1b" * 5000), b"unknown command"),
    (frame(b"T", b"drain\0\0\0"), b"no node"),
    (frame(b"T", b"health\0--topology\0none\0"), b"none"),
]:
    assert complaint in answer(control(request))[1], request
still_serves("nonsense")

held = [control(b"T\0\0") for _ in range(300)]
still_serves("300 clients that never finish their request")

ports = frame(b"T", b"metrics\0--ports\0")
held = [control(ports) for _ in range(20)]
held += [http(b"GET /metrics/ports HTTP/1.1\r\nHost: localhost\r\n\r\n") for _ in range(8)]
still_serves("clients that do not read")
whole = answer(held[0])[0]
assert len(whole) > 500_000, "the reply must be too long for the buffers on its way"
assert whole.count(b"\n") == fetch("/metrics/ports").count(b"\n"), "a paused reply lost lines"

for command in [b"verify", b"topology", b"links", b"events\0--follow", b"path\0host0\0host99"] * 4:
    control(frame(b"J", command + b"\0")).close()
for route in [b"/metrics/ports", b"/api/topology", b"/"] * 2:
    http(b"GET " + route + b" HTTP/1.1\r\nHost: localhost\r\n\r\n").close()
for client in held:
    client.close()
assert not answer(control(frame(b"T", b"verify\0")))[1]
still_serves("clients that leave at once")

for request, status in [
    (b"POST /api/drains HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n", (b"405", b"501")),
    (b"GET /../../etc/passwd HTTP/1.1\r\nHost: localhost\r\n\r\n", (b"404",)),
    (b"GET / HTTP/1.1\r\nX: " + b"y" * 20000 + b"\r\n\r\n", (b"400", b"413")),
]:
    assert http(request).recv(12)[9:] in status, request[:40]
still_serves("bad HTTP requests")
