# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""`riffle drain` and `riffle undrain`."""

import time

import pytest

from balancer import backend, config, service
from changes import other_service, web
from frames import backend_address
from rig import wait_until

ZONED = [backend(n, zone=f"z{n % 3}") for n in range(1, 7)]


def test_backends_are_chosen_by_name_address_zone_and_service(operator, maker):
    operator.run(config({"web": service(ZONED, shard_size=3), "other": other_service(81, 3)}))
    connections = operator.connect(maker.flows(200, "tcp"))
    for words, in_web, in_other in [
        (["drain", "b1", backend_address(2)], {"b1", "b2"}, {"b1", "b2"}),
        (["undrain", "--service", "other", "b1"], {"b1", "b2"}, {"b2"}),
        (["undrain", "b1", "b2", "b3"], set(), set()),
        (["drain", "--zone", "z0", "--zone", "z1"], {"b1", "b3", "b4", "b6"}, set()),
        (["undrain", "--zone", "z1", "b3"], {"b6"}, set()),
    ]:
        assert operator.agent.command(*words).stderr == ""
        assert (operator.drained(), operator.drained("other")) == (in_web, in_other)
        assert set(operator.route(maker.flows(200, "tcp"))) == {b["name"] for b in ZONED} - in_web
        operator.assert_in_place(connections)


def test_one_unknown_word_drains_nobody(operator):
    operator.run(web(ZONED))
    for words, status, message in [
        (["b1", "b9"], 1, 'there is no backend "b9", so nothing changed'),
        (["b1", backend_address(9), "--wait"], 1, "there is no backend"),
        (["b1", "--zone", "b2"], 1, 'there is no zone "b2"'),
        (["b1", "--service", "mail"], 1, '"mail"'),
        (["b1", "\udcff"], 2, "not UTF-8"),
        (["--wait"], 2, "give a backend"),
    ]:
        refused = operator.agent.command("drain", *words, check=False)
        assert refused.returncode == status and message in refused.stderr
    assert operator.drained() == set()


def test_a_drain_outlasts_reloads_restarts_and_the_maps(operator):
    operator.run(web(4))
    operator.agent.command("drain", "b1", "b2")
    operator.agent.command("undrain", "b2")
    moved = web([{"name": "b1", "address": backend_address(9)}, 2, 3, 4])
    operator.reload(config({"site": moved["services"]["web"]}))
    operator.restart()
    assert operator.agent.serving("site") == {"b2", "b3", "b4"}
    operator.agent.command("detach")
    assert operator.agent.process.wait() == 0
    operator.agent.start()
    assert operator.agent.serving("site") == {"b2", "b3", "b4"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"drains": {"web', "the file is damaged"),
        ('{"version": 9}', "has format version 9"),
        ('{"version": 1, "drains": {"web": {"b1": 7, "b2": {"changed_ms": "x"}}}}', ""),
    ],
)
def test_a_damaged_drains_file_is_mended_from_the_kernel(operator, text, message):
    operator.run(web(3))
    operator.agent.command("drain", "b1")
    path = operator.agent.state_dir / "drains.json"
    good = path.read_text()
    path.write_text(text)
    operator.restart()
    assert message in operator.agent.process.log
    assert operator.drained() == {"b1"}
    assert path.read_text() == good


@pytest.mark.parametrize(
    ("policy", "warning", "picks"),
    [("hold", "go on taking", {"b1", "b2"}), ("drop", "dropped", {None}), ("rehash", "", {"b3"})],
)
def test_emptying_a_shard_draws_a_warning(operator, maker, policy, warning, picks):
    operator.run(web(3, when_shard_down=policy))
    answers = operator.explain_offline(flows := maker.flows(300, "tcp"))
    emptied = [flow for flow, a in zip(flows, answers, strict=True) if "b3" not in a["shard"]]
    assert operator.agent.command("drain", "b1").stderr == ""
    said = operator.agent.command("drain", "b2").stderr
    assert "leaves no member in" in said and warning in said
    assert set(operator.route(emptied)) == picks


def test_wait_gives_up_on_a_shard_that_is_all_drained(operator):
    operator.run(web(3))
    refused = operator.agent.command("drain", "--wait", "b1", "b2", check=False)
    assert refused.returncode == 1 and "will not become safe to stop" in refused.stderr
    assert operator.drained() == {"b1", "b2"}


def test_wait_outlasts_a_member_that_is_down_and_a_restart(operator):
    operator.run(web(2, idle_timeout="1s"))
    operator.take_out("web", "b2")
    waiter = operator.begin("drain", "--wait", "b1")
    wait_until(lambda: "waiting" in waiter.log, "the wait to begin")
    assert "leaves no member" in waiter.log
    operator.restart()
    time.sleep(0.3)
    assert waiter.running
    operator.put_back("web", "b2")
    assert waiter.wait() == 0
    assert operator.agent.backends("web")["b1"]["safe_to_stop"]


def test_undrain_ends_a_wait(operator):
    operator.run(web(3))
    waiter = operator.begin("drain", "--wait", "b1")
    wait_until(operator.drained, "the drain")
    operator.agent.command("undrain", "b1")
    assert waiter.wait() == 1 and "no longer drained" in waiter.log


def test_wait_covers_a_backend_that_is_removed_or_has_moved(operator, maker):
    operator.run(web(4, idle_timeout="1s"))
    connections = operator.connect(maker.flows(100, "tcp"))
    waiters = [operator.begin("drain", "--wait", "b4")]
    wait_until(operator.drained, "the drain")
    moved = {"name": "b1", "address": backend_address(9)}
    operator.reload(web([moved, 2, 3], idle_timeout="1s"))
    waiters += [operator.begin("drain", "--wait", name) for name in ("b4", "b1")]
    operator.keep_alive_until_settled(connections)
    until = time.monotonic() + 0.7
    while time.monotonic() < until:
        operator.assert_in_place(connections)
    assert [waiter.running for waiter in waiters] == [True] * 3
    assert [waiter.wait() for waiter in waiters] == [0] * 3
