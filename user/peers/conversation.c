/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What is said on a connection, and in what order. */
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "datapath/overrides.h"
#include "peers/peer.h"

void peer_send_json(struct peer *peer, enum message type, json_t *message)
{
	char *text = must_have(json_dumps(message, JSON_COMPACT));

	channel_send(peer->channel, type, text, strlen(text));
	json_decref(message);
	free(text);
}

void peer_greet(void *context)
{
	struct peer *peer = context;

	channel_send(peer->channel, MESSAGE_HELLO, &peer->peers->id, sizeof(peer->peers->id));
}

static void send_overrides(struct peer *peer)
{
	const struct peers *peers = peer->peers;

	peer_send_json(peer, MESSAGE_OVERRIDES, overrides_export(&peers->generation->tables));
	peer_send_json(peer, MESSAGE_LEDGER, peers->host.export_ledger(peers->host.context));
}

void peers_share_overrides(struct peers *peers)
{
	FOR_EACH_PEER(peer, peers)
		send_overrides(peer);
}

static void merge_overrides(const struct peer *peer)
{
	const struct peers *peers = peer->peers;

	if (overrides_merge(&peers->generation->tables, peer->overrides))
		peers->host.on_overrides(peers->host.context);
}

/* A new configuration may have services whose pins were passed over, so it asks for all again. */
void peer_catch_up(struct peer *peer, bool needs_pins)
{
	roster_match(peer);
	merge_overrides(peer);
	roster_send(peer);
	send_overrides(peer);
	phases_send(peer);
	peer->must_be_asked_for_pins |= needs_pins;
}

static void hear_hello(struct peer *peer, const void *bytes, size_t size)
{
	__u64 id = 0;

	memcpy(&id, bytes, size < sizeof(id) ? size : sizeof(id));
	if (!id || id == peer->peers->id) {
		if (peer->listed)
			peer->listed->is_self = true;
		channel_fail(peer->channel, "it is this host");
		return;
	}
	FOR_EACH_PEER(other, peer->peers)
		peer->is_spare |= other->id == id;
	peer->id = id;
	peer->slots = allocate(BACKEND_SLOTS, sizeof(*peer->slots));
	if (peer->listed)
		log_line("peer %s: connected", endpoint_text(&peer->endpoint).text);
	peer_catch_up(peer, true);
}

static void hear_json(struct peer *peer, enum message type, json_t *message)
{
	if (!message) {
		channel_fail(peer->channel, "it sent a damaged message");
	} else if (type == MESSAGE_ROSTER) {
		roster_receive(peer, message);
	} else if (type == MESSAGE_PHASES) {
		phases_receive(peer, message);
	} else if (type == MESSAGE_LEDGER) {
		peer->peers->host.merge_ledger(peer->peers->host.context, message);
		json_decref(message);
	} else if (type == MESSAGE_OVERRIDES) {
		json_decref(peer->overrides);
		peer->overrides = message;
		merge_overrides(peer);
	} else {
		layouts_send(peer, message);
		json_decref(message);
	}
}

void peer_hear(void *context, int type, void *bytes, size_t size)
{
	struct peer *peer = context;
	struct peers *peers = peer->peers;

	switch (peer->id ? type : -1) {
	case -1:
		hear_hello(peer, bytes, size);
		break;
	case MESSAGE_ROSTER:
	case MESSAGE_OVERRIDES:
	case MESSAGE_LEDGER:
	case MESSAGE_PHASES:
	case MESSAGE_WANT_LAYOUTS:
		hear_json(peer, type, json_loadb(bytes, size, 0, NULL));
		break;
	case MESSAGE_LAYOUT:
		layouts_receive(peer, bytes, size);
		break;
	case MESSAGE_LAYOUTS_SENT:
		layouts_install(peer);
		break;
	case MESSAGE_WANT_PINS:
		peer->wants_pins = true;
		peers->host.sweep_soon(peers->host.context);
		break;
	case MESSAGE_PINS:
		pins_receive(peer, bytes, size / sizeof(struct pin_news));
		break;
	case MESSAGE_PINS_SENT:
		peer->owes_pins = false;
		break;
	}
	peers_note_progress(peers);
}
