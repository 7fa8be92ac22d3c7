# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Only a host with the secret is listened to, and only what it says now."""

import select
import socket
import struct
from contextlib import ExitStack, suppress

from cluster import address_of, wait_until_in_step, web
from rig import wait_until

PORT = 9411


def listening(member):
    lines = member.host.run("ss", "-Htln").stdout.splitlines()
    return {int(line.split()[3].rpartition(":")[2]) for line in lines}


def call(cluster, member):
    with cluster.switch.entered():
        return socket.create_connection((member.address, PORT), timeout=10)


def say_until_hung_up_on(connection, data):
    with connection, suppress(ConnectionError):
        connection.sendall(data)
        while connection.recv(4096):
            pass


def test_the_port_is_open_only_with_peers(cluster):
    member = cluster.add(metrics=None)
    member.start(web=web())
    assert listening(member) == set()
    for settings, ports in [
        ({"peers": [member.address]}, {PORT}),
        ({"peer_listen": f"{member.address}:7000"}, {7000}),
        ({"peers": None}, set()),
    ]:
        member.settings |= settings
        member.reload(web=web())
        assert listening(member) == ports


def test_one_file_serves_hosts_with_any_ipv6_settings(cluster):
    members = [cluster.add(peers=[address_of(1), address_of(2)]) for _ in range(2)]
    members[0].host.sysctl({"net.ipv6.bindv6only": 1})
    members[1].host.sysctl({"net.ipv6.conf.all.disable_ipv6": 1})
    for member in members:
        member.settings["route_table"] = 100
        member.start(web=web())
    wait_until_in_step(*members)
    assert members[0].peers() == members[1].peers()[::-1] == ["this host", "connected"]
    wait_until(lambda: members[1].routes() == {"203.0.113.1"}, "the route that it can have")


def test_another_secret_is_refused(cluster):
    ours = cluster.add(peers=[address_of(2)])
    theirs = cluster.add(peers=[address_of(1)], secret="0b7e5d2a49388c41f0e7a9b3d5626f1c")
    for member in (theirs, ours):
        member.start(web=web())
    theirs.agent.command("drain", "b1")
    wait_until(ours.is_ready, "it to give up on the peer")
    assert ours.peers() == ["it has another secret, or its messages were altered"]
    assert "another secret" in ours.agent.command("status").stdout
    assert ours.drained() == set()


def record_until(done, caller, callee):
    """Relays between two sockets, and returns what the caller said."""
    said = bytearray()

    def relay():
        for source in select.select([caller, callee], [], [], 0)[0]:
            data = source.recv(1 << 16)
            (callee if source is caller else caller).sendall(data)
            said.extend(data if source is caller else b"")
        return done()

    with caller, callee:
        wait_until(relay, "the session to have its effect")
    return bytes(said)


def test_a_recorded_session_changes_nothing(cluster):
    speaker, hearer = cluster.add(peers=[address_of(0)]), cluster.add(peers=[address_of(2)])
    for member in (speaker, hearer):
        member.start(web=web())
    speaker.agent.command("drain", "b1")
    with cluster.switch.entered(), socket.create_server((address_of(0), PORT)) as relay:
        relay.settimeout(10)
        session = record_until(hearer.drained, relay.accept()[0], call(cluster, hearer))
    assert b"drained" not in session
    hearer.agent.command("detach")
    hearer.agent.process.wait()
    (hearer.agent.state_dir / "drains.json").unlink(missing_ok=True)
    hearer.agent.start()
    say_until_hung_up_on(call(cluster, hearer), session)
    assert hearer.drained() == set()


def test_garbage_and_idle_connections_do_no_harm(cluster, maker):
    first = cluster.add(peers=[address_of(1)])
    first.start(web=web())
    nonce = maker.randbytes(32)
    lengths = [struct.pack("!I", length) for length in (0, 16, 17, 256, 257, 2**32 - 1)]
    for opening in [b"GET / HTTP/1.0\r\n\r\n", *(nonce + length for length in lengths)]:
        say_until_hung_up_on(call(cluster, first), opening + maker.randbytes(100_000))
    with ExitStack() as stack:
        idle = [stack.enter_context(call(cluster, first)) for _ in range(200)]
        second = cluster.add(peers=[first.address])
        second.start(web=web())
        second.agent.command("drain", "b1")
        wait_until(first.drained, "a real peer to be heard")
        for connection in idle:
            say_until_hung_up_on(connection, b"")
    assert first.is_ready() and second.peers() == ["connected"]
