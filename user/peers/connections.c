/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Listens for peers, dials the listed ones, and knows which are there. */
#include <string.h>

#include "base/accept.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/timer.h"
#include "datapath/levels.h"
#include "peers/peer.h"
#include "plan/secret.h"

enum {
	REDIAL_MS = 500,
	STRANGERS_MAX = 2 * PEERS_MAX /* connections that have not yet proved the secret */
};

/* News may have been lost with the connection, so the one that takes over starts with all pins. */
static void promote_spare(const struct peer *lost)
{
	FOR_EACH_PEER(peer, lost->peers) {
		if (peer != lost && peer->id == lost->id && !lost->is_spare) {
			peer->is_spare = false;
			peer->wants_pins = true;
			return;
		}
	}
}

static void peer_free(struct peer *peer)
{
	promote_spare(peer);
	TAILQ_REMOVE(&peer->peers->all, peer, others);
	if (peer->listed)
		peer->listed->peer = NULL;
	channel_free(peer->channel);
	layouts_discard(peer);
	json_decref(peer->roster);
	json_decref(peer->overrides);
	json_decref(peer->phases);
	free(peer->slots);
	free(peer);
}

static bool is_connected(const struct listed_peer *listed)
{
	return listed->peer && listed->peer->id;
}

static bool has_told_all(const struct peer *peer)
{
	return !peer->is_ahead && !peer->must_be_asked_for_pins && !peer->owes_pins;
}

void peers_note_progress(struct peers *peers)
{
	FOR_EACH(listed, peers->listed, peers->listed_count)
		if (is_connected(listed) ? !has_told_all(listed->peer)
					 : !listed->is_absent && !listed->is_self)
			return;
	peers->caught_up = true;
}

static void on_closed(void *context, const char *why)
{
	struct peer *peer = context;
	struct listed_peer *listed = peer->listed;
	struct peers *peers = peer->peers;

	if (listed && !listed->is_self && (peer->id || strcmp(listed->failure, why) != 0))
		log_line("peer %s: %s", endpoint_text(&listed->endpoint).text, why);
	if (listed) {
		snprintf(listed->failure, sizeof(listed->failure), "%s", why);
		listed->is_absent = !peer->id && peer->was_dialled_online;
	}
	peer_free(peer);
	peers_note_progress(peers);
}

static struct peer *peer_new(struct peers *peers, int fd, struct endpoint endpoint)
{
	struct peer *peer = allocate(1, sizeof(*peer));

	peer->peers = peers;
	peer->endpoint = endpoint;
	peer->channel =
		channel_new(peers->base, fd, &endpoint, &peers->key,
			    (struct channel_handlers){ peer_greet, peer_hear, on_closed, peer });
	TAILQ_INSERT_TAIL(&peers->all, peer, others);
	return peer;
}

/* The oldest stranger makes room, so that idle connections cannot keep a real peer out. */
static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address,
		      int size, void *context)
{
	struct peer *oldest = NULL, *peer;
	struct peers *peers = context;
	size_t strangers = 0;

	TAILQ_FOREACH(peer, &peers->all, others) {
		if (!peer->id && !peer->listed) {
			oldest = oldest ?: peer;
			strangers++;
		}
	}
	if (strangers >= STRANGERS_MAX)
		peer_free(oldest);
	peer_new(peers, fd, endpoint_from_socket((const union socket_address *)address));
}

/* An agent may start before its network does. */
static bool is_online(const struct tables *tables)
{
	FOR_EACH_SERVICE(id, tables)
		if (reaches_a_backend(tables, id))
			return true;
	return false;
}

static void on_redial(evutil_socket_t fd, short what, void *context)
{
	struct peers *peers = context;

	FOR_EACH(listed, peers->listed, peers->listed_count) {
		if (!listed->peer && !listed->is_self) {
			listed->peer = peer_new(peers, -1, listed->endpoint);
			listed->peer->listed = listed;
			listed->peer->was_dialled_online = is_online(&peers->generation->tables);
		}
	}
}

int peers_listen(struct peers *peers, const struct config *config, struct error *error)
{
	union socket_address address;
	socklen_t size = endpoint_to_socket(&config->peer_listen, &address);

	if (peers->listener && config->peer_count &&
	    endpoint_equal(&peers->listening, &config->peer_listen))
		return 0;
	if (peers->listener)
		evconnlistener_free(peers->listener);
	peers->listening = config->peer_listen;
	peers->listener = config->peer_count
				  ? accept_on(peers->base, &address.any, size, on_accept, peers)
				  : NULL;
	if (config->peer_count && !peers->listener)
		return fail_errno(error, -errno, "cannot listen for peers on %s",
				  endpoint_text(&config->peer_listen).text);
	return 0;
}

static void hang_up_on_all(struct peers *peers)
{
	for (struct peer *peer = TAILQ_FIRST(&peers->all), *next; peer; peer = next) {
		next = TAILQ_NEXT(peer, others);
		peer_free(peer);
	}
}

/* Connections to peers that stay listed go on. */
static void relist(struct peers *peers, const struct config *config)
{
	struct listed_peer fresh[PEERS_MAX] = { 0 };

	for (size_t i = 0; i < config->peer_count; i++) {
		fresh[i].endpoint = config->peers[i];
		FOR_EACH(listed, peers->listed, peers->listed_count) {
			if (endpoint_equal(&listed->endpoint, &config->peers[i])) {
				fresh[i] = *listed;
				*listed = (struct listed_peer){ 0 };
				break;
			}
		}
	}
	FOR_EACH(listed, peers->listed, peers->listed_count)
		if (listed->peer)
			peer_free(listed->peer);
	memcpy(peers->listed, fresh, sizeof(fresh));
	peers->listed_count = config->peer_count;
	FOR_EACH(listed, peers->listed, peers->listed_count)
		if (listed->peer)
			listed->peer->listed = listed;
}

static void configure(struct peers *peers, const struct config *config)
{
	struct channel_key key;
	struct error error;

	/* Pins and layouts travel in the map format, so byte orders must not meet. */
	secret_derive(&config->secret, htonl(1) == 1 ? "peers 1, big-endian" : "peers 1", &key,
		      sizeof(key));
	if (!config->peer_count || memcmp(&key, &peers->key, sizeof(key)) != 0)
		hang_up_on_all(peers);
	peers->key = key;
	relist(peers, config);
	if (config->peer_count && pins_follow(peers, &error))
		log_line("%s", error.text);
	on_redial(-1, 0, peers);
	peers_note_progress(peers);
}

void peers_follow(struct peers *peers, struct generation *generation, const struct config *config)
{
	peers->generation = generation;
	if (config)
		configure(peers, config);
	FOR_EACH_PEER(peer, peers)
		peer_catch_up(peer, config);
}

bool peers_are_caught_up_with(const struct peers *peers)
{
	return peers->caught_up;
}

size_t peers_connected(const struct peers *peers)
{
	size_t count = 0;

	FOR_EACH_PEER(peer, peers)
		count += !peer->is_spare;
	return count;
}

static const char *state_of(const struct listed_peer *listed)
{
	if (listed->is_self)
		return "this host";
	if (is_connected(listed))
		return has_told_all(listed->peer) ? "connected" : "catching up";
	return *listed->failure ? listed->failure : "connecting";
}

json_t *peers_report(const struct peers *peers)
{
	json_t *report = json_array();

	FOR_EACH(listed, peers->listed, peers->listed_count)
		json_array_append_new(report, json_pack("{s:s, s:s}", "address",
							endpoint_text(&listed->endpoint).text,
							"state", state_of(listed)));
	return report;
}

struct peers *peers_new(struct event_base *base, struct peers_host host)
{
	struct peers *peers = allocate(1, sizeof(*peers));

	peers->base = base;
	peers->host = host;
	randombytes_buf(&peers->id, sizeof(peers->id));
	peers->id |= 1;
	TAILQ_INIT(&peers->all);
	peers->redial = must_have(event_new(base, -1, EV_PERSIST, on_redial, peers));
	timer_set(peers->redial, REDIAL_MS);
	return peers;
}

void peers_free(struct peers *peers)
{
	hang_up_on_all(peers);
	if (peers->listener)
		evconnlistener_free(peers->listener);
	if (peers->news)
		event_free(peers->news);
	ring_close(peers->feed);
	event_free(peers->redial);
	free(peers);
}
