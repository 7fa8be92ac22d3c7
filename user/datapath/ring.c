/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "datapath/ring.h"

#include <bpf/libbpf.h>

#include "base/memory.h"

struct ring {
	struct ring_buffer *buffer;
	ring_listener *listener;
	void *context;
	size_t left;
};

/* libbpf reads for as long as the program writes, unless this fails. */
static int on_record(void *context, void *record, size_t size)
{
	struct ring *ring = context;

	ring->listener(ring->context, record, size);
	return --ring->left ? 0 : -EAGAIN;
}

int ring_open(const struct generation *generation, enum map map, ring_listener *listener,
	      void *context, struct ring **ring, struct error *error)
{
	*ring = duplicate(&(struct ring){ NULL, listener, context }, 1, sizeof(**ring));
	(*ring)->buffer = ring_buffer__new(generation->fds[map], on_record, *ring, NULL);
	if ((*ring)->buffer)
		return 0;
	fail_errno(error, -errno, "cannot read the program's ring buffer");
	free(*ring);
	*ring = NULL;
	return -EIO;
}

void ring_close(struct ring *ring)
{
	if (ring)
		ring_buffer__free(ring->buffer);
	free(ring);
}

int ring_fd(const struct ring *ring)
{
	return ring_buffer__epoll_fd(ring->buffer);
}

void ring_read(struct ring *ring, size_t most)
{
	ring->left = most;
	ring_buffer__consume(ring->buffer);
}
