# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""The CSV, as people export it."""

import pytest

from fleets import config, service

CLEAN = """\
name,match,shard_size,backends
acme,192.0.2.0/24,3,
acme,2001:db8:a::/48,,
Bär & Co,192.0.2.128/25,,b1 b2
zeta,198.51.100.7,,
"""
IN_YAML = {
    "acme": {"match": ["192.0.2.0/24", "2001:db8:a::/48"], "shard_size": 3},
    "Bär & Co": {"match": "192.0.2.128/25", "backends": ["b2", "b1"]},
    "zeta": "198.51.100.7",
}
HEADER, *ROWS = CLEAN.splitlines()


def each_row(rewrite):
    return "".join(",".join(rewrite(line.split(","))) + "\n" for line in CLEAN.splitlines())


EXPORTS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "quotes": each_row(lambda cells: [f'"{cell}"' for cell in cells]),
    "spaces": each_row(lambda cells: [f" {cell}\u00a0 " for cell in cells]),
    "spaces and quotes": each_row(lambda cells: [f' " {cell}" ' for cell in cells]),
    "column order": each_row(reversed),
    "empty columns": each_row(lambda cells: ["", *cells, "", ""]),
    "short rows": CLEAN.replace(",,\n", "\n"),
    "header case": CLEAN.replace(HEADER, "NAME,Match,Shard Size,BackEnds"),
    "empty rows": "\n,,,\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": 'Tenants, as of "March,,\nExported 2024-03-01;by ops\n\n' + CLEAN,
    "all at once": "\ufeffsep=;\r\nTenants;;;\r\n"
    + CLEAN.replace(",", " ; ").replace("\n", "\r\n"),
    "fraction": CLEAN.replace(",3,", ",3.0,"),
    "lists": CLEAN.replace("192.0.2.0/24", '"192.0.2.0/24,\n2001:db8:a::/48"'),
    "joined": "\n".join(["\ufeff" + HEADER, *ROWS[:2], "\ufeff" + HEADER, *ROWS[2:]]),
    "notes": "\n".join([f"#id,{HEADER},Notes", *(f'7,{row},"paid, late"' for row in ROWS)]),
}


def plan(riffle, **settings):
    riffle.write(config(service(8, shard_size=2, **settings)))
    shards = riffle.run("plan", "-c", "riffle.yaml", "--shards").stdout
    return shards, riffle.report("plan")["fingerprint"]


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_the_same_plan_as_yaml(riffle, export):
    riffle.write(EXPORTS[export], "t.csv")
    assert plan(riffle, tenants_file="t.csv") == plan(riffle, tenants=IN_YAML)


def test_lists_of_ports_that_cannot_be_one_number_are_read(riffle):
    riffle.write('name,match\na,"80,443"\nb,"22, 444"\nc,8080.0\n', "t.csv")
    wanted = plan(riffle, key="port", tenants={"a": [80, 443], "b": [22, 444], "c": 8080})
    assert plan(riffle, key="port", tenants_file="t.csv") == wanted


ABOVE = "this looks like a tenant, but the header is on line 2"


@pytest.mark.parametrize(
    ("key", "content", "line", "message"),
    [
        ("source", "", 1, "there is no header row"),
        ("source", "acme,::1\n", 1, "there is no header row"),
        ("source", CLEAN.encode("utf-16"), 1, "the file has NUL bytes"),
        ("source", CLEAN.encode("latin-1"), 4, 'a tenant\'s name "B?r & Co" must be UTF-8'),
        ("source", "Title\nname,match,shardsize\n", 2, 'unknown column "shardsize"'),
        ("source", "name,match,Name\n", 1, "there are two columns named name"),
        ("source", "name,match\na,::1,::2\n", 2, 'cell 3, "::2", is under no column'),
        ("source", "name,match\r\n\r\n,::1\r\n", 3, "this row has no name"),
        ("source", 'name,match\na,"::1\n::2"\nb\n', 4, "this row has no match"),
        ("source", "name,match\na,;\n", 2, "this row has no match"),
        ("source", 'name,match\na,"::1\nb,::2\n', 2, "a quote in this row is unclosed"),
        ("source", "name,match,shard_size\na,::1,2.5\n", 2, 'shard_size is "2.5"'),
        ("source", "a,::1\nname,match\n", 1, ABOVE),
        ("source", "a,::1 ::2\nname,match\n", 1, ABOVE),
        ("port", "a,80\nname,match\n", 1, ABOVE),
        ("port", 'name,match\na,"10,443"\n', 2, '"10,443" could be one port or two'),
        ("port", "name;match\na;8.000\n", 2, '"8.000" is not a port'),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_is_ambiguous_is_refused_with_its_line(riffle, key, content, line, message):
    riffle.write(content, "t.csv")
    refusal = riffle.refusal(config(service(8, shard_size=2, key=key, tenants_file="t.csv")))
    assert refusal.startswith(f't.csv:{line}: service "web": {message}')
