/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Slots differ between balancers, so each sends its roster, and the other translates. A backend
 * that only the peer has is given a slot here as a guest, so that its flows can be forwarded.
 */
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "datapath/slot_index.h"
#include "peers/peer.h"

void roster_send(struct peer *peer)
{
	const struct tables *tables = &peer->peers->generation->tables;
	json_t *roster = json_object();

	FOR_EACH_SERVICE(id, tables) {
		json_t *backends = json_array();

		FOR_EACH_BACKEND(slot, tables, id) {
			const struct backend_record *record = &tables->backend_records[slot];

			json_array_append_new(backends,
					      json_pack("{s:i, s:s, s:s, s:b}", "slot", slot,
							"name", record->name, "address",
							address_text(&record->address).text, "gone",
							record->standing == STANDING_GONE));
		}
		json_object_set_new(roster, tables->service_records[id].name, backends);
	}
	peer_send_json(peer, MESSAGE_ROSTER, roster);
}

static struct guest guest_of(const char *service, const json_t *backend)
{
	struct guest guest = { service, text_at(backend, "name") };

	address_parse(text_at(backend, "address"), &guest.address);
	return guest;
}

static bool is_wanted(const struct peer *peer, const json_t *backend)
{
	return peer->hosts_all || !flag_at(backend, "gone");
}

struct guest *peers_guests(const struct peers *peers, size_t *count)
{
	struct guest *guests = NULL;
	const json_t *backends, *backend;
	const char *service;
	size_t i;

	*count = 0;
	FOR_EACH_PEER(peer, peers)
		json_object_foreach(peer->roster, service, backends)
			json_array_foreach(backends, i, backend)
				if (is_wanted(peer, backend))
					*APPEND(guests, *count) = guest_of(service, backend);
	return guests;
}

bool roster_match(struct peer *peer)
{
	const struct tables *tables = &peer->peers->generation->tables;
	struct slot_index index = slot_index_of(tables);
	const json_t *backend;
	bool complete = true;
	size_t i;

	memset(peer->slots, 0, BACKEND_SLOTS * sizeof(*peer->slots));
	FOR_EACH_SERVICE(id, tables) {
		json_array_foreach(json_object_get(peer->roster, tables->service_records[id].name),
				   i, backend) {
			struct guest guest = guest_of(NULL, backend);
			__u32 slot = slot_index_find(&index, id, guest.name, &guest.address);

			peer->slots[integer_at(backend, "slot") & (BACKEND_SLOTS - 1)] = slot;
			complete &= slot != NO_BACKEND || !is_wanted(peer, backend);
		}
	}
	slot_index_free(&index);
	return complete;
}

static bool host_guests(struct peer *peer)
{
	const struct peers_host *host = &peer->peers->host;

	if (roster_match(peer) || host->rebuild(host->context, NULL, 0))
		return true;
	channel_fail(peer->channel, "there is no room here for its backends");
	return false;
}

void roster_receive(struct peer *peer, json_t *roster)
{
	json_decref(peer->roster);
	peer->roster = roster;
	peer->hosts_all = false;
	host_guests(peer);
}

bool roster_host_all(struct peer *peer)
{
	if (peer->hosts_all)
		return true;
	peer->hosts_all = true;
	return host_guests(peer);
}
