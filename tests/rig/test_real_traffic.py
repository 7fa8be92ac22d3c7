# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""curl and UDP through native XDP to real servers, for every way of forwarding."""

import random
import select
import socket
from contextlib import ExitStack

import pytest

from deployment import SERVICE, UDP_PORT, Deployment, open_socket
from rig import SERVICE_ADDRESSES, Rig

TEN_MEGABYTES = random.Random(1).randbytes(10_000_000)

each_version = pytest.mark.parametrize("version", [4, 6], ids="ipv{}".format)
each_outer = pytest.mark.parametrize("outer", [4, 6], ids="over{}".format)


@pytest.fixture(scope="module", params=["l2-4", "l2-6", "ipip-4", "ipip-6"])
def shared(request, needs_root):
    forward, outer = request.param.split("-")
    with Rig() as rig:
        site = Deployment(rig, forward, int(outer))
        site.add_backend("a")
        site.add_backend("b")
        site.start()
        assert site.agent.status()["mode"] == "native"
        yield site


def assert_uploads(site, version):
    sent = site.client.host.directory / "upload"
    sent.write_bytes(TEN_MEGABYTES)
    [(port, backend)] = site.fresh_flows(1, version).items()
    site.curl(version, f"/upload-{port}", "--upload-file", sent, "--local-port", port)
    arrived_intact = (site.servers[backend].files / f"upload-{port}").read_bytes() == TEN_MEGABYTES
    assert arrived_intact


@each_version
def test_the_explained_backend_answers_and_sees_the_clients_address(shared, version):
    flows = shared.fresh_flows(12, version)
    assert set(flows.values()) == {"a", "b"}
    for port, backend in flows.items():
        answer = shared.curl(version, "/who", "--local-port", port)
        assert answer == f"{backend} {shared.client.addresses[version]}"


@each_version
def test_a_download_arrives_whole_and_bypasses_the_balancer(shared, version):
    for server in shared.servers.values():
        (server.files / "big").write_bytes(TEN_MEGABYTES)
    received = shared.client.host.directory / "download"
    before = shared.agent.service(SERVICE)["outcomes"]["forwarded"]["bytes"]
    shared.curl(version, "/big", "--output", received)
    arrived_intact = received.read_bytes() == TEN_MEGABYTES
    assert arrived_intact
    forwarded = shared.agent.service(SERVICE)["outcomes"]["forwarded"]["bytes"] - before
    assert 0 < forwarded < len(TEN_MEGABYTES) / 10


@each_version
def test_an_upload_arrives_whole_with_no_packet_too_big(shared, version):
    assert_uploads(shared, version)
    assert shared.agent.packets(SERVICE, "too_big") == 0


@each_version
def test_udp_reaches_the_explained_backend_and_is_answered(shared, version):
    service = (SERVICE_ADDRESSES[version], UDP_PORT)
    with ExitStack() as sockets:
        servers = {}
        for name, node in shared.backends.items():
            server = sockets.enter_context(open_socket(node.host, version, socket.SOCK_DGRAM))
            server.bind(service)
            servers[server] = name
        for port, backend in shared.fresh_flows(12, version, "udp").items():
            with open_socket(shared.client.host, version, socket.SOCK_DGRAM) as client:
                client.bind(("", port))
                client.connect(service)
                client.send(b"ping")
                [server], _, _ = select.select(servers, [], [], 10)
                question, sender = server.recvfrom(100)
                server.sendto(b"pong", sender)
                assert (servers[server], question, client.recv(100)) == (backend, b"ping", b"pong")


@each_version
@each_outer
def test_too_big_replies_alone_get_an_upload_through(rig, outer, version):
    site = Deployment(rig, "ipip", outer)
    site.add_backend("a", "--mtu", 9000)  # so it leaves the MSS alone
    site.start()
    assert_uploads(site, version)
    assert site.agent.packets(SERVICE, "too_big") > 0
    [route] = site.client.host.show(f"route get {SERVICE_ADDRESSES[version]}")
    assert route["metrics"][0]["mtu"] == {4: 1480, 6: 1460}[outer]


@each_outer
def test_a_tunnel_crosses_a_router(rig, outer):
    site = Deployment(rig, "ipip", outer)
    site.add_backend("far", segment=site.add_remote_segment())
    # Its replies come from the service address, which the router sends elsewhere.
    site.network.router.sysctl({"net.ipv4.conf.remote.rp_filter": 2})
    site.start()
    assert_uploads(site, 4)
    assert_uploads(site, 6)


# The commands of docs/backends.md.
STOCK_TUNNELS = {
    4: """ip link set tunl0 up
          ip link set sit0 up
          sysctl net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.tunl0.rp_filter=0""",
    6: """ip -6 tunnel change ip6tnl0 mode any
          ip link set ip6tnl0 up
          sysctl net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.ip6tnl0.rp_filter=0""",
}


def require_tunnel_modules(host):
    """Asking for a device loads its module."""
    for kind, remote in (("ipip", "192.0.2.9"), ("sit", "192.0.2.10"), ("ip6tnl", "2001:db8::9")):
        result = host.run("ip", "link", "add", "type", kind, "remote", remote, check=False)
        if "Unknown device type" in result.stderr:
            pytest.skip(f"this kernel has no {kind} devices; run this under scripts/vm")


@pytest.mark.needs_modules
@each_outer
def test_stock_linux_tunnels_accept_the_packets(rig, outer):
    require_tunnel_modules(rig.host("scratch"))
    site = Deployment(rig, "ipip", outer)
    node = site.add_bare_backend("stock")
    node.host.add_addresses("lo", *SERVICE_ADDRESSES.values())
    node.host.run("sh", "-ec", STOCK_TUNNELS[outer])
    site.start(check={"http": "/who", "timeout": "10s"})
    body = site.client.host.directory / "upload"
    body.write_bytes(TEN_MEGABYTES[:100_000])
    for version in (4, 6):
        site.curl(version, f"/{version}", "--upload-file", body)
        assert (site.servers["stock"].files / str(version)).read_bytes() == body.read_bytes()
