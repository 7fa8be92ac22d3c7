// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "datapath/headers.h"

#include <string.h>

#include "base/memory.h"
#include "riffle/checksum.h"

enum {
	TUNNEL_HOP_LIMIT = 64,
	IP_BYTES_MAX = 65535
};

static size_t prepare_ipv4(struct backend *backend, const union address *source,
			   const union address *destination)
{
	struct iphdr *header = &backend->tunnel.ipv4;
	__u16 words[sizeof(*header) / 2];
	__u32 sum = 0;

	backend->ethernet.h_proto = htons(ETH_P_IP);
	*header = (struct iphdr){ .version = 4,
				  .ihl = sizeof(*header) / 4,
				  .ttl = TUNNEL_HOP_LIMIT,
				  .saddr = source->words[3],
				  .daddr = destination->words[3] };
	memcpy(words, header, sizeof(words));
	FOR_EACH(word, words, ARRAY_SIZE(words))
		sum += *word;
	header->check = checksum_finish(sum);
	return sizeof(*header);
}

static size_t prepare_ipv6(struct backend *backend, const union address *source,
			   const union address *destination)
{
	struct ipv6hdr *header = &backend->tunnel.ipv6;

	backend->ethernet.h_proto = htons(ETH_P_IPV6);
	*header = (struct ipv6hdr){ .version = 6, .hop_limit = TUNNEL_HOP_LIMIT };
	memcpy(&header->saddr, source, sizeof(*source));
	memcpy(&header->daddr, destination, sizeof(*destination));
	return sizeof(*header);
}

/* It skips the word that has the views. A needless store would evict the line from other CPUs. */
static void store_words(struct backend *live, const struct backend *wanted)
{
	__u64 words[sizeof(*live) / 8];

	memcpy(words, wanted, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (i != offsetof(struct backend, holding) / 8 &&
		    ((volatile __u64 *)live)[i] != words[i])
			((volatile __u64 *)live)[i] = words[i];
}

void headers_write(struct tables *tables, __u32 slot, const struct path *path)
{
	const struct backend_record *record = &tables->backend_records[slot];
	struct backend *live = &tables->backends[slot];
	struct backend wanted = { .largest_packet_bytes = IP_BYTES_MAX };

	memcpy(wanted.ethernet.h_dest, path->next_hop_mac, ETH_ALEN);
	memcpy(wanted.ethernet.h_source, path->own_mac, ETH_ALEN);
	if (record->tunnelled) {
		size_t added = address_is_ipv4(&record->address)
				       ? prepare_ipv4(&wanted, &path->source, &record->address)
				       : prepare_ipv6(&wanted, &path->source, &record->address);

		wanted.largest_packet_bytes =
			(path->mtu < IP_BYTES_MAX ? path->mtu : IP_BYTES_MAX) - added;
	}

	store_words(live, &wanted);
}
