/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "peers/channel.h"

#include <endian.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/memory.h"

enum {
	NONCE_BYTES = 32,
	TAG_BYTES = crypto_aead_chacha20poly1305_ietf_ABYTES,
	FIRST_MESSAGE_BYTES_MAX = 256, /* all that a stranger can make this host hold */
	BACKLOG_BYTES_MAX = 1 << 30,
	WRITE_BYTES = 1 << 16,
	SILENCE_SECONDS = 3,
};

struct direction {
	unsigned char key[crypto_aead_chacha20poly1305_ietf_KEYBYTES];
	__u64 count;
};

struct channel {
	struct bufferevent *stream;
	struct event *closing;
	struct channel_handlers handlers;
	struct channel_key key;
	unsigned char nonce[NONCE_BYTES];
	struct direction out, in;
	bool keyed;
	const char *failure;
};

struct message_number {
	__le64 count;
	__u32 padding;
};

/* The greeting may not have left yet, and from it the other side learns what is wrong. */
static void on_closing(evutil_socket_t fd, short what, void *context)
{
	struct channel *channel = context;
	struct evbuffer *output = bufferevent_get_output(channel->stream);

	evbuffer_unfreeze(output, true);
	evbuffer_write(output, bufferevent_getfd(channel->stream));

	channel->handlers.on_closed(channel->handlers.context,
				    channel->failure ?: "it did not finish the handshake");
}

void channel_fail(struct channel *channel, const char *why)
{
	channel->failure = channel->failure ?: why;
	event_active(channel->closing, 0, 0);
}

static void derive(const struct channel *channel, const unsigned char *sender,
		   const unsigned char *receiver, struct direction *direction)
{
	unsigned char both[2 * NONCE_BYTES];

	memcpy(both, sender, NONCE_BYTES);
	memcpy(both + NONCE_BYTES, receiver, NONCE_BYTES);
	crypto_generichash(direction->key, sizeof(direction->key), both, sizeof(both),
			   channel->key.bytes, sizeof(channel->key.bytes));
}

static void read_nonce(struct channel *channel, struct evbuffer *input)
{
	unsigned char theirs[NONCE_BYTES];

	evbuffer_remove(input, theirs, sizeof(theirs));
	if (!memcmp(theirs, channel->nonce, NONCE_BYTES)) {
		channel_fail(channel, "it echoes what it is sent");
		return;
	}
	derive(channel, channel->nonce, theirs, &channel->out);
	derive(channel, theirs, channel->nonce, &channel->in);
	channel->keyed = true;
	channel->handlers.on_open(channel->handlers.context);
}

/* On the wire: the length of the rest, then the payload and its type, sealed. */
void channel_send(struct channel *channel, int type, const void *bytes, size_t size)
{
	struct evbuffer *output = bufferevent_get_output(channel->stream);
	struct message_number number = { htole64(channel->out.count++) };
	__be32 length = htobe32(size + 1 + TAG_BYTES);
	unsigned char *sealed;

	if (evbuffer_get_length(output) + size > BACKLOG_BYTES_MAX)
		channel_fail(channel, "it does not keep up");
	if (channel->failure)
		return;
	sealed = allocate(size + 1 + TAG_BYTES, 1);
	memcpy(sealed, bytes, size);
	sealed[size] = type;
	crypto_aead_chacha20poly1305_ietf_encrypt(sealed, NULL, sealed, size + 1, NULL, 0, NULL,
						  (const unsigned char *)&number, channel->out.key);
	evbuffer_add(output, &length, sizeof(length));
	evbuffer_add(output, sealed, size + 1 + TAG_BYTES);
	free(sealed);
}

static void open_message(struct channel *channel, unsigned char *sealed, size_t length)
{
	struct message_number number = { htole64(channel->in.count++) };
	size_t size = length - TAG_BYTES - 1;

	if (crypto_aead_chacha20poly1305_ietf_decrypt(sealed, NULL, NULL, sealed, length, NULL, 0,
						      (const unsigned char *)&number,
						      channel->in.key)) {
		channel_fail(channel, "it has another secret, or its messages were altered");
		return;
	}
	if (!channel->failure)
		event_del(channel->closing);
	channel->handlers.on_message(channel->handlers.context, sealed[size], sealed, size);
}

/* Returns whether there was a whole one. */
static bool read_message(struct channel *channel, struct evbuffer *input)
{
	unsigned char *sealed;
	__be32 header;
	size_t length;

	if (evbuffer_copyout(input, &header, sizeof(header)) < (ssize_t)sizeof(header))
		return false;
	length = be32toh(header);
	if (length <= TAG_BYTES ||
	    length > (channel->in.count ? BACKLOG_BYTES_MAX : FIRST_MESSAGE_BYTES_MAX))
		channel_fail(channel, "it is not a Riffle peer");
	if (channel->failure || evbuffer_get_length(input) < sizeof(header) + length)
		return false;
	sealed = allocate(length, 1);
	evbuffer_drain(input, sizeof(header));
	evbuffer_remove(input, sealed, length);
	open_message(channel, sealed, length);
	free(sealed);
	return true;
}

static void on_bytes(struct bufferevent *stream, void *context)
{
	struct evbuffer *input = bufferevent_get_input(stream);
	struct channel *channel = context;

	if (!channel->keyed && evbuffer_get_length(input) >= NONCE_BYTES)
		read_nonce(channel, input);
	while (channel->keyed && read_message(channel, input))
		continue;
}

static void on_stream_event(struct bufferevent *stream, short what, void *context)
{
	if (what & BEV_EVENT_TIMEOUT)
		channel_fail(context, "it is silent");
	else if (what & BEV_EVENT_EOF)
		channel_fail(context, "it hung up");
	else if (what & BEV_EVENT_ERROR)
		channel_fail(context, strerror(errno));
}

struct channel *channel_new(struct event_base *base, int fd, const struct endpoint *endpoint,
			    const struct channel_key *key, struct channel_handlers handlers)
{
	const struct timeval silence = { .tv_sec = SILENCE_SECONDS };
	struct channel *channel = allocate(1, sizeof(*channel));
	union socket_address address;
	socklen_t size = endpoint_to_socket(endpoint, &address);

	channel->key = *key;
	channel->handlers = handlers;
	channel->closing = must_have(evtimer_new(base, on_closing, channel));
	channel->stream = must_have(bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE));
	event_add(channel->closing, &silence);
	bufferevent_setcb(channel->stream, on_bytes, NULL, on_stream_event, channel);
	bufferevent_set_timeouts(channel->stream, &silence, NULL);
	bufferevent_set_max_single_write(channel->stream, WRITE_BYTES);
	if (fd < 0 && bufferevent_socket_connect(channel->stream, &address.any, (int)size))
		channel_fail(channel, strerror(errno));
	setsockopt(bufferevent_getfd(channel->stream), IPPROTO_TCP, TCP_NODELAY, &(int){ 1 },
		   sizeof(int));
	randombytes_buf(channel->nonce, sizeof(channel->nonce));
	bufferevent_write(channel->stream, channel->nonce, sizeof(channel->nonce));
	bufferevent_enable(channel->stream, EV_READ);
	return channel;
}

void channel_free(struct channel *channel)
{
	bufferevent_free(channel->stream);
	event_free(channel->closing);
	sodium_memzero(channel, sizeof(*channel));
	free(channel);
}
