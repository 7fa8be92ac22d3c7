// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "datapath/counts.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/memory.h"

enum {
	BATCH_ENTRIES = 256
};

const char *const outcome_names[] = {
#define X(constant, name, action) #name,
	OUTCOMES(X)
#undef X
};

/* Adds up the first `entries` of a per-CPU array whose values are `width` counts each. */
static int sum_over_cpus(int fd, size_t entries, size_t width, struct count *sums)
{
	int cpus = libbpf_num_possible_cpus(), err = 0;
	__u32 keys[BATCH_ENTRIES], cursor, count;
	struct count *values;

	if (cpus < 0)
		return cpus;
	values = allocate(BATCH_ENTRIES * width * cpus, sizeof(*values));
	for (size_t done = 0; !err && done < entries; done += count) {
		const struct count *value = values;

		count = entries - done < BATCH_ENTRIES ? entries - done : BATCH_ENTRIES;
		err = bpf_map_lookup_batch(fd, done ? &cursor : NULL, &cursor, keys, values, &count,
					   NULL);
		for (size_t row = 0; !err && row < (size_t)count * cpus; row++)
			FOR_EACH(sum, sums + (done + row / cpus) * width, width)
				count_add(sum, value++);
	}
	free(values);
	return err;
}

int counts_read(const struct generation *generation, struct counts *counts, struct error *error)
{
	const struct tables *tables = &generation->tables;
	int err;

	counts->services = allocate(tables->size.services, sizeof(*counts->services));
	counts->backends = allocate(tables->size.backends, sizeof(*counts->backends));
	for (__u32 id = 0; id < tables->size.services; id++)
		counts->services[id] = tables->service_records[id].count_offsets;
	for (__u32 slot = 0; slot < tables->size.backends; slot++)
		counts->backends[slot] = tables->backend_records[slot].count_offset;
	err = sum_over_cpus(generation->fds[MAP_outcome_counts], tables->size.services,
			    OUTCOMES_MAX, OUTCOME_IN(counts->services, 0));
	err = err
		      ?: sum_over_cpus(generation->fds[MAP_backend_counts], tables->size.backends,
				       1, counts->backends);
	if (err)
		return fail_errno(error, err, "cannot read the counters");
	FOR_EACH_SERVICE(id, tables)
		FOR_EACH_BACKEND(slot, tables, id)
			count_add(&counts->services[id].forwarded, &counts->backends[slot]);
	return 0;
}

void counts_free(struct counts *counts)
{
	free(counts->services);
	free(counts->backends);
}
