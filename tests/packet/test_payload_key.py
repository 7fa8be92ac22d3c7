# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
"""`key: payload`: the program and `explain` beside an independent reader."""

import struct
from functools import partial
from itertools import product

from key_readers import payload_tenant
from keyed import ROUNDS, assert_read_as, assert_tenants, cut_everywhere, framed, keyed


def test_every_length_at_random_offsets_with_and_without_a_mask(balancer, maker):
    services, readers, payloads = {}, {}, {}
    for length in range(1, 33):
        offset = {1: 0, 9: 0, 32: 1400}.get(length, maker.randrange(40))
        mask = b"\xff" * length if length % 3 == 0 else b"\x81" + maker.randbytes(length - 1)
        key = {"offset": offset, "length": length} | ({"mask": mask.hex()} if length % 3 else {})
        readers[length] = partial(payload_tenant, offset=offset, mask=mask)
        payloads[length] = [maker.randbytes(offset + length + n % 3) for n in range(ROUNDS // 40)]
        # Each has a twin that differs in every bit that is not the key's.
        outside = int.from_bytes(b"\xff" * offset + bytes(255 - bits for bits in mask))
        payloads[length] += [
            (int.from_bytes(each[: offset + length]) ^ outside).to_bytes(offset + length)
            for each in payloads[length]
        ]
        listed = {readers[length](payloads[length][0]): "0x" + readers[length](payloads[length][0])}
        services[f"s{length}"] = keyed({"payload": key}, length, tenants=listed, rows=256)
    balancer.start(**services)
    for length, reader in readers.items():
        frames = framed(maker, payloads[length], length)
        frames += cut_everywhere(maker, payloads[length][0], length)[-150:]
        shards = assert_read_as(balancer, frames, reader)
        assert None in shards and len({tuple(shard) for shard in shards.values()}) > 2


def test_the_cells_of_a_grid_are_never_one_tenant(balancer, maker):
    """Small numbers at the ends of words are what a fast hash tells apart worst."""
    cells = [struct.pack("!4I", x, y, 0, w) for x, y, w in product(range(8), range(8), range(64))]
    tenants = {f"cell-{number}": cell.hex() for number, cell in enumerate(cells)}
    balancer.start(game=keyed({"payload": {"offset": 0, "length": 16}}, tenants=tenants))
    assert_tenants(balancer, framed(maker, cells), list(tenants))
