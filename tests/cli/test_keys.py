# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""Keys from datagrams and databases: their settings, and the reports on them."""

import struct

import pytest
from scapy.layers.dns import DNS, DNSQR
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import wrpcapng

from fleets import backend, config, service
from samples import ASNS, COUNTRIES, capture_of, sample

CELL = {"payload": {"offset": 4, "length": 2, "mask": "ff0f"}}
TCP_53, UDP_53 = "tcp://203.0.113.1:53", "udp://203.0.113.1:53"


def keyed(key, backends=8, **settings):
    defaults = {"listen": UDP_53, "check": "none", "shard_size": 1 if key == "memcached" else 2}
    settings = {name: x for name, x in (defaults | settings).items() if x is not None}
    return config(service(backends, key=key, **settings))


def payload(**settings):
    return keyed({"payload": settings})


def tenants_of(riffle, *words):
    return [answer["tenant"] for answer in riffle.report("explain", *words)]


REFUSALS = {
    "say which bytes": keyed("payload"),
    "key is empty": keyed([]),
    "dns cannot be combined with dns": keyed(["dns", "dns"]),
    "payload cannot be combined with dns": keyed(["dns", CELL]),
    "asn cannot be combined with country": keyed(["country", "asn"]),
    "flow cannot be combined with port": keyed(["port", "flow"]),
    "tenants means nothing with key: [port, dns]": keyed(["dns", "port"], tenants={"a": "a.com"}),
    "database means nothing with key: dns": keyed("dns", database="a.mmdb"),
    "public_suffix_file means nothing": keyed("source", public_suffix_file="list"),
    "needs a UDP listener": keyed("dns", listen=TCP_53),
    "one TCP connection carries many keys": keyed("memcached", listen=[UDP_53, TCP_53]),
    "write shard_size: 1": keyed("memcached", shard_size=2),
    "and no groups": keyed("memcached", [backend(n, group="g") for n in (1, 2)], shard_size=None),
    "so it cannot be combined": keyed(["source", "memcached"]),
    '"a" cannot have 2 backends': keyed(
        "memcached", tenants={"a": {"match": "k", "shard_size": 2}}
    ),
    "goes wherever its tag does; list {b}": keyed("memcached", tenants={"a": "a{b}"}),
    "is not a memcached key": keyed("memcached", tenants={"a": "k" * 251}),
    "the key's length in bytes": payload(offset=4),
    "1 to 32": payload(length=33),
    "0 to 1440": payload(offset=1441, length=1),
    "must be 4 hexadecimal digits": payload(length=2, mask="ff"),
    "has no bit set": payload(length=1, mask="00"),
    "has bits outside the mask; write 1204": keyed(CELL, tenants={"a": "1234"}),
    "is not the key's 4 hexadecimal digits": keyed(CELL, tenants={"a": "123"}),
    "every name under it; write a.com": keyed("dns", tenants={"a": "*.a.com"}),
    '"a..com" is not a DNS name': keyed("dns", tenants={"a": "a..com"}),
    "a label has 1 to 63 bytes": keyed("dns", tenants={"a": "a" * 64}),
    "a name at most 255": keyed("dns", tenants={"a": "a." * 128}),
    "is also given to tenant": keyed("dns", tenants={"a": "a.com", "b": "A.com."}),
    "absent.dat": keyed("dns", public_suffix_file="absent.dat"),
    "needs database: FILE": keyed("country"),
    "cannot open absent.mmdb": keyed("asn", database="absent.mmdb"),
    "not a country's two letters": keyed("country", tenants={"a": "Sweden"}),
    "is not an AS number": keyed("asn", tenants={"a": "AS0"}),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_bad_setting_is_refused_with_its_place_and_cause(riffle, message):
    place, _, cause = riffle.refusal(REFUSALS[message]).partition(': service "web": ')
    assert place.startswith("riffle.yaml:") and message in cause


def test_a_wrong_or_damaged_database_is_refused(riffle):
    whole = sample(COUNTRIES).read_bytes()
    for content, message in [
        (b"", "db"),
        (whole[:-300], "valid metadata"),
        (whole[5000:], "db: "),
        (b"\xff" * 60 + whole[60:], "search tree is corrupt"),
        (whole.replace(b"\x42GB", b"\x1f\x1f\x1f"), "data section contains bad data"),
        (sample(ASNS).read_bytes(), "is a GeoLite2-ASN database, and names no country"),
    ]:
        riffle.write(content, "db")
        assert message in riffle.refusal(keyed("country", database="db"))


def test_a_suffix_list_of_ones_own_changes_tenants_and_the_fingerprint(riffle):
    fingerprints = set()
    for rules, tenant in [
        ("com\n", "b.com"),
        ("\ufeff// ours\r\n\r\nB.com and a remark\r\n", "a.b.com"),
        ("*.b.com\n", "www.a.b.com"),
        ("*.b.com\n!a.b.com\n", "a.b.com"),
    ]:
        riffle.write(rules, "list")
        riffle.write(keyed("dns", public_suffix_file="list"))
        assert tenants_of(riffle, "www.a.b.com") == [tenant]
        fingerprints.add(riffle.report("plan")["fingerprint"])
    assert len(fingerprints) == 4
    for rules, message in ("// none\n", "list has no rule"), ("com\na..b\n", "list:2: "):
        riffle.write(rules, "list")
        assert message in riffle.refusal(keyed("dns", public_suffix_file="list"))


def test_explain_takes_names_keys_and_places(riffle):
    countries, asns = str(sample(COUNTRIES)), str(sample(ASNS))
    flow = "udp 192.0.2.7:9 203.0.113.1:53"
    for configuration, tenants in [
        (
            keyed("dns", tenants={"books": "Bücher.example."}),
            {
                "books": "books",
                "a.XN--bcher-kva.example": "books",
                "a.b.co.uk.": "b.co.uk",
                ".": ".",
            }
            | {f"{flow} www.a.com": "a.com", flow: None},
        ),
        (keyed("memcached", tenants={"hot": "{a}"}), {"x{a}": "hot", "a": "hot", "A": "A"}),
        (keyed(CELL), {"0x12FF": "120f", f"{flow} payload=00000000abcd": "ab0d"}),
        (
            keyed("country", database=countries, tenants={"north": "SE"}),
            {"gb": "GB", "se": "north", "89.160.20.128": "north", "192.0.2.7": None},
        ),
        (keyed("asn", database=asns), {"1221": "AS1221", "1.128.0.0": "AS1221"}),
        (keyed(["dns", "country"], database=countries), {"GB, www.a.com": "GB,a.com"}),
    ]:
        riffle.write(configuration)
        assert tenants_of(riffle, *tenants) == list(tenants.values())
    assert "give each part" in riffle.run("explain", "-c", "riffle.yaml", "GB", status=1).stderr


def question(name="www.example.com"):
    return UDP(sport=4000, dport=53) / DNS(qd=DNSQR(qname=name))


IPV4, IPV6 = IP(src="192.0.2.7", dst="203.0.113.1"), IPv6(src="2001:db8::7", dst="2001:db8::1")
ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
LINK_HEADERS = {
    0: lambda _: struct.pack("=I", 2),
    1: lambda kind: bytes(12) + kind,
    101: lambda _: b"",
    108: lambda _: struct.pack("!I", 2),
    113: lambda kind: bytes(14) + kind,
    276: lambda kind: kind + bytes(18),
}


@pytest.mark.parametrize("link_type", LINK_HEADERS)
def test_explain_reads_captures_of_each_link_type(riffle, link_type):
    header = LINK_HEADERS[link_type]
    frames = [
        header(b"\x08\0") + bytes(IPV4 / question()),
        header(b"\x08\x06") + bytes(28),
        header(b"\x08\0"),
        header(b"\x86\xdd") + bytes(IPV6 / question("a.co.uk")),
        header(b"\x08\0") + bytes(IPV4 / TCP(sport=4000, dport=53)),
    ]
    riffle.write(keyed("dns", listen=[UDP_53, TCP_53]))
    riffle.write(capture_of(frames, link_type), "a.pcap")
    assert tenants_of(riffle, "a.pcap") == ["example.com", None, "192.0.2.7"]
    assert tenants_of(riffle, "--service", "web", "a.pcap")[1] == "a.co.uk"


def test_explain_reads_pcapng_and_real_captures(riffle):
    riffle.write(keyed("dns"))
    wrpcapng(str(riffle.directory / "a.pcapng"), ETHERNET / IPV4 / question())
    assert tenants_of(riffle, "a.pcapng") == ["example.com"]
    real = sample("tcpdump/edns-opts.pcap")
    assert set(tenants_of(riffle, "--service", "web", "--capture", real)) == {"example.com"}


def test_a_name_that_the_capture_cut_is_no_other_name(riffle):
    frame = bytes(ETHERNET / IPV4 / question())
    riffle.write(keyed("dns"))
    riffle.write(capture_of([frame], most_bytes=frame.index(b"ple")), "a.pcap")
    assert tenants_of(riffle, "a.pcap") == [None]


def test_a_bad_capture_is_refused(riffle):
    frame = bytes(ETHERNET / IPV4 / question())
    riffle.write(keyed("dns"))
    for content, message in [
        (b"not a capture", "cannot read the capture a.pcap"),
        (capture_of([frame])[:-5], "a.pcap: truncated"),
        (capture_of([frame], link_type=105), "802.11"),
    ]:
        riffle.write(content, "a.pcap")
        assert message in riffle.run("explain", "-c", "riffle.yaml", "a.pcap", status=1).stderr


def test_hostile_bytes_in_a_key_stay_text(riffle):
    hostile = b'\x1b[2J"\xff\x9b\\%n'
    cache_request = UDP(sport=4000, dport=53) / (bytes(8) + b"get " + hostile + b"\r\n")
    for key, datagram, text in [
        ("dns", question(hostile + b"\n.com"), r"\027[2j\"\255\155\\%n\010.com"),
        ("memcached", cache_request, r'\x1b[2J"\xff\x9b\x5c%n'),
    ]:
        riffle.write(keyed(key))
        riffle.write(capture_of([bytes(ETHERNET / IPV4 / datagram)]), "a.pcap")
        assert tenants_of(riffle, "a.pcap") == [text]
        assert f"tenant   {text}, " in riffle.run("explain", "-c", "riffle.yaml", "a.pcap").stdout


@pytest.mark.parametrize(
    ("key", "listed", "other"),
    [
        ("dns", "a.com", "b.com"),
        ("memcached", "k", "l"),
        (CELL, "0101", "0202"),
        ("country", "SE", "GB"),
    ],
    ids=["dns", "memcached", "payload", "country"],
)
def test_plan_and_simulate_agree_with_explain(riffle, key, listed, other):
    database = {"database": str(sample(COUNTRIES))} if key == "country" else {}
    riffle.write(keyed(key, tenants={"ours": listed}, **database))
    ours, theirs = (answer["shard"] for answer in riffle.report("explain", listed, other))
    shards = riffle.run("plan", "-c", "riffle.yaml", "--shards").stdout
    assert shards.splitlines()[1:] == [f"web,ours,{' '.join(ours)}"]
    for poison, shard in (listed, ours), ("ours", ours), (other, theirs):
        assert sorted(riffle.report("simulate", "--poison", poison)["failed"]) == sorted(shard)

    riffle.write(keyed(key, tenants={"ours": other}, **database), "old.yaml")
    [report] = riffle.report("plan", "--from", "old.yaml")["services"]
    assert (report["change"]["keys_changed"], report["change"]["moved"]) == (["ours"], {})


def test_plan_says_that_another_mask_moves_tenants(riffle):
    riffle.write(payload(length=2))
    for mask, least, most in ("ffff", 0, 0), ("ff00", 0.8, 0.95):
        riffle.write(payload(length=2, mask=mask), "old.yaml")
        [report] = riffle.report("plan", "--from", "old.yaml")["services"]
        assert least <= report["change"]["unlisted_flows_moved"] <= most
