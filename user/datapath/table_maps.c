// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "datapath/table_maps.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/memory.h"

struct table_map {
	const char *name;
	__u32 entry_size, count;
	int type;
};

/* The program declares `entry name[1]`. This adds `struct { entry name[count]; }`. */
static int add_table_type(struct btf *types, const struct table_map *table)
{
	int variable = btf__find_by_name_kind(types, table->name, BTF_KIND_VAR);
	const struct btf_array *declared;
	int array, structure;

	if (variable < 0)
		return variable;
	declared = btf_array(btf__type_by_id(types, btf__type_by_id(types, variable)->type));
	array = btf__add_array(types, (int)declared->index_type, (int)declared->type, table->count);
	structure =
		array < 0 ? array : btf__add_struct(types, NULL, table->entry_size * table->count);
	return structure < 0 ? structure : btf__add_field(types, table->name, array, 0, 0) ?: structure;
}

static int create_map(const struct btf *types, const struct table_map *table)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE,
		    .btf_fd = btf__fd(types),
		    .btf_key_type_id = btf__find_by_name_kind(types, "unsigned int", BTF_KIND_INT),
		    .btf_value_type_id = table->type);

	return bpf_map_create(BPF_MAP_TYPE_ARRAY, table->name, sizeof(__u32),
			      table->entry_size * table->count, 1, &options);
}

int table_maps_create(const struct btf *program_types, const struct table_sizes *size, int *fds)
{
	struct table_map tables[] = {
#define X(name, entry) { #name, sizeof(entry), size->name },
		TABLES(X)
#undef X
	};
	__u32 raw_size;
	const void *raw = btf__raw_data(program_types, &raw_size);
	struct btf *types = must_have(btf__new(raw, raw_size));
	int result = 0;

	FOR_EACH(table, tables, ARRAY_SIZE(tables))
		if (result >= 0)
			result = table->type = add_table_type(types, table);
	if (result >= 0)
		result = btf__load_into_kernel(types);
	FOR_EACH(table, tables, ARRAY_SIZE(tables))
		if (result >= 0)
			result = *fds++ = create_map(types, table);
	btf__free(types);
	return result < 0 ? result : 0;
}
