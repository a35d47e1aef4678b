"""A cloud controller, as the open clients of UFM's API behave. Each command asserts what it needs."""

import base64
import http.client
import json
import socket
import ssl
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

BASIC = "Basic " + base64.b64encode(b"admin:pass#word").decode()
PKEYS = "/resources/pkeys"
REMOVE = "/actions/remove_guids_from_pkey"
ABSENT = "02000000000000aa"
FIRST_TENANT = 0x100
CALLERS = 16


def host(number):
    return f"{0x0200C90300000001 + 4 * number:016x}"


class Client:
    def __init__(self, port, certificate=None):
        if certificate:
            context = ssl.create_default_context(cafile=certificate)
            self.connection = http.client.HTTPSConnection("127.0.0.1", int(port), context=context)
        else:
            self.connection = http.client.HTTPConnection("127.0.0.1", int(port))

    def send(self, method, path, body=None, prefix="/ufmRest", **headers):
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        self.connection.request(method, prefix + path, text, {"Authorization": BASIC, **headers})
        reply = self.connection.getresponse()
        return reply.status, reply.read()

    def expect(self, expected, *request, **headers):
        status, body = self.send(*request, **headers)
        assert status == expected, (request, status, body)
        return body

    def get(self, path):
        return json.loads(self.expect(200, "GET", path))

    def change_twice(self, *request):
        self.expect(200, *request)
        self.expect(200, *request)

    def members(self, pkey):
        guids = self.get(f"{PKEYS}/{pkey}?guids_data=true")["guids"]
        return {each["guid"]: (each["membership"], each["index0"]) for each in guids}

    def is_absent(self, pkey):
        return self.expect(200, "GET", f"{PKEYS}/{pkey}?guids_data=true&qos_conf=true") == b"{}"


def free_ports():
    with socket.socket() as one, socket.socket() as two:
        one.bind(("127.0.0.1", 0))
        two.bind(("127.0.0.1", 0))
        print(one.getsockname()[1], two.getsockname()[1])


def check_reading(client):
    assert isinstance(client.get("/app/ufm_version")["ufm_release_version"], str)
    client.expect(200, "GET", "/app/ufm_version", prefix="/ufmRestV3", Authorization="Basic t0ken")
    assert client.get("/app/smconf") == {
        "subnet_prefix": "0xfe80000000000000",
        "m_key": "hidden",
        "sm_key": "hidden",
        "sa_key": "hidden",
        "m_key_per_port": True,
    }
    ports = {port["guid"]: port for port in client.get("/resources/ports?sys_type=Computer")}
    assert len(ports) == 32
    assert ports[host(2)]["logical_state"] == "Active" and ports[host(2)]["lid"] > 0
    assert {"name", "systemID", "dname", "system_name", "physical_state"} < set(ports[host(2)])

    assert client.is_absent("0xab")
    default = client.get(PKEYS + "/?guids_data=True")["0x7fff"]
    assert (default["partition"], default["membership"]) == ("management", "limited")


def check_members(client):
    add = {"pkey": "0x00AB", "guids": ["0x" + host(2).upper(), ABSENT], "index0": True}
    client.change_twice("POST", PKEYS + "/", add)
    assert client.members("0xab") == {host(2): ("full", True), ABSENT: ("full", True)}
    assert client.get(PKEYS + "?guids_data=true")["0xab"]["partition"] == "api_pkey_0xab"

    client.change_twice("POST", REMOVE, {"pkey": "0xab", "guids": [ABSENT, host(9)]})
    assert list(client.members("0xab")) == [host(2)]
    put = {"pkey": "0xab", "guids": [host(4), host(3)], "memberships": ["limited", "full"]}
    client.change_twice("PUT", PKEYS, put)
    assert client.members("0xab") == {host(4): ("limited", False), host(3): ("full", False)}


def check_qos(client):
    for rate in (2.5, 5, 10, 14, 20, 25, 30, 40, 56, 60, 80, 100, 112, 120, 168, 200, 300):
        qos = {"mtu_limit": 2 + int(rate) % 2 * 2, "service_level": int(rate) % 8, "rate_limit": rate}
        client.expect(200, "PUT", PKEYS + "/qos_conf", {"pkey": "0xab", **qos})
        assert client.get(PKEYS + "/0xab?qos_conf=true")["qos_conf"] == qos
    client.expect(200, "PUT", PKEYS + "/qos_conf", {"pkey": "0xab", "rate_limit": 400})
    listing = client.get(PKEYS + "?qos_conf=true")
    assert all(each["qos_conf"]["rate_limit"] <= 300 for each in listing.values())


def check_ends(client):
    client.change_twice("DELETE", f"{PKEYS}/0xab/guids/{host(3)},{host(9)}")
    assert not client.is_absent("0xab")
    client.change_twice("POST", REMOVE, {"pkey": "0xab", "guids": [host(4)]})
    assert client.is_absent("0xab")

    empty = {"pkey": "0xac", "partition_name": "red", "ip_over_ib": False}
    client.change_twice("POST", PKEYS + "/add", empty)
    assert client.get(PKEYS + "/0xac") == {"partition": "red", "ip_over_ib": False}
    client.change_twice("DELETE", PKEYS + "/0xac")
    assert client.is_absent("0xac")


def routes(port):
    for check in (check_reading, check_members, check_qos, check_ends):
        check(Client(port))


def refusals(port):
    client = Client(port)
    before = client.get(PKEYS + "?guids_data=true&qos_conf=true")
    good = {"pkey": "0xad", "guids": [host(2)]}
    for credentials in ("", "Basic wrong", "Basic " + base64.b64encode(b"robot:pass#word").decode()):
        client.expect(401, "POST", PKEYS, good, Authorization=credentials)
    client.expect(403, "POST", PKEYS, good, Origin="https://example.org")
    for pkey in ("0x10", "0x7fff", "0x7000"):
        client.expect(403, "POST", PKEYS, {**good, "pkey": pkey})
    for fault in ({"pkey": "0x8001"}, {"pkey": 5}, {"guids": ["all"]}, {"guids": []}, {"index0": 1}):
        client.expect(400, "POST", PKEYS, {**good, **fault})
    client.expect(400, "POST", PKEYS, {**good, "rate_limit": 7})
    client.expect(400, "POST", PKEYS, '{"pkey": ')
    client.expect(404, "PUT", PKEYS + "/qos_conf", {"pkey": "0xad", "mtu_limit": 4})
    client.expect(400, "DELETE", "/cloudx/Network/1", prefix="/ufmRestV3")
    assert client.get(PKEYS + "?guids_data=true&qos_conf=true") == before
    client.expect(413, "POST", PKEYS, **{"Content-Length": str(2 << 20)})


def standby(port):
    Client(port).expect(503, "GET", "/app/ufm_version")
    Client(port).expect(503, "POST", PKEYS, {"pkey": "0xad", "guids": [host(2)]})


def tenant(number):
    """One member in five is on the fabric, and one in two has IPoIB, so that no table overflows."""
    member = host(1 + number // 5 % 30) if number % 5 == 0 else f"{0x0300000000000000 + number:016x}"
    return {"pkey": hex(FIRST_TENANT + number), "guids": [member], "ip_over_ib": number % 2 == 0}


def at_once(port, path, numbers):
    def call(caller):
        client = Client(port)
        for number in numbers[caller::CALLERS]:
            client.expect(200, "POST", path, tenant(number))

    with ThreadPoolExecutor(CALLERS) as pool:
        list(pool.map(call, range(CALLERS)))


def count(port, tenants):
    listing = Client(port).get(PKEYS + "?guids_data=true")
    found = {key: [each["guid"] for each in listing[key]["guids"]] for key in listing}
    wanted = {tenant(number)["pkey"]: tenant(number)["guids"] for number in range(int(tenants))}
    assert found == {"0x7fff": [], "0x10": [], **wanted}


def make(port, tenants):
    at_once(port, PKEYS, range(int(tenants)))
    count(port, tenants)


def remove(port, tenants):
    at_once(port, REMOVE, range(int(tenants)))
    count(port, 0)


def tls(port, certificate):
    client = Client(port, certificate)
    client.expect(200, "POST", PKEYS, tenant(0))
    deadline = time.monotonic() + 60
    while (status := client.send("GET", PKEYS)[0]) == 200:
        assert time.monotonic() < deadline, "the rate is not limited"
    assert status == 429


def time_edits(port):
    """For the benchmark: prints the median seconds for making or removing one more tenant."""
    client, times = Client(port), []
    for path in [PKEYS, REMOVE] * 50:
        start = time.monotonic()
        client.expect(200, "POST", path, {"pkey": "0xff", "guids": [host(2)]})
        times.append(time.monotonic() - start)
    print(statistics.median(times))


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:])
