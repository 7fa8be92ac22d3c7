/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "datapath/pins.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/memory.h"
#include "datapath/decide.h"
#include "datapath/transit.h"

enum {
	NEWS_AT_ONCE = 4096
};

bool pin_find(const struct generation *generation, const struct flow *flow, struct pin *pin)
{
	return !bpf_map_lookup_elem(generation->fds[MAP_pins], flow, pin);
}

void pin_mark(struct tables *tables, const struct pin_news *entry)
{
	__u32 preferred = decide_preferred(
		tables, tables->backend_records[entry->pin.backend].service, &entry->flow);
	__u64 hash = flow_hash(&tables->settings.flow_key, &entry->flow);
	__u64 *live = &tables->pin_marks[mark_word(hash)];

	set_mark(live, live + FRESH_MARKS, &tables->backends[preferred].mark, hash);
}

void pin_learn(struct generation *generation, const struct pin_news *news)
{
	struct tables *tables = &generation->tables;
	__u32 id = decide_service(tables, &news->flow);
	struct pin pin = news->pin, old;

	/* Ages are good to a tick only, so first-hand news always replaces an earlier report. */
	if (pin_find(generation, &news->flow, &old) && (!old.remote || pin.remote) &&
	    old.seen_ms > pin.seen_ms)
		return;
	if (pin.state == PIN_CLEARED) {
		bpf_map_delete_elem(generation->fds[MAP_pins], &news->flow);
		return;
	}
	if (id == NO_SERVICE || tables->backend_records[pin.backend].service != id)
		return;
	pin.remote = true;
	transit_expect_pin(tables, pin.backend);
	if (bpf_map_update_elem(generation->fds[MAP_pins], &news->flow, &pin, BPF_ANY))
		tables->pin_troubles[id].refused_ms = tables_now_ms(tables);
	else
		pin_mark(tables, news);
}

struct pin_feed {
	struct ring_buffer *ring;
	pin_listener *listener;
	void *context;
	size_t count;
};

/* libbpf reads for as long as the program writes, unless this fails. */
static int on_news(void *context, void *news, size_t size)
{
	struct pin_feed *feed = context;

	feed->listener(feed->context, news);
	return ++feed->count < NEWS_AT_ONCE ? 0 : -EAGAIN;
}

int pin_feed_open(const struct generation *generation, pin_listener *listener, void *context,
		  struct pin_feed **feed, struct error *error)
{
	*feed = duplicate(&(struct pin_feed){ NULL, listener, context }, 1, sizeof(**feed));
	(*feed)->ring = ring_buffer__new(generation->fds[MAP_pin_news], on_news, *feed, NULL);
	return (*feed)->ring ? 0 : fail_errno(error, -errno, "cannot follow the program's pins");
}

void pin_feed_close(struct pin_feed *feed)
{
	if (feed)
		ring_buffer__free(feed->ring);
	free(feed);
}

int pin_feed_fd(const struct pin_feed *feed)
{
	return ring_buffer__epoll_fd(feed->ring);
}

void pin_feed_read(struct pin_feed *feed)
{
	feed->count = 0;
	ring_buffer__consume(feed->ring);
}
