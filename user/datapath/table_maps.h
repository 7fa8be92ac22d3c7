/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Creates the maps that stand in for the program's global arrays. */
#pragma once

#include <bpf/btf.h>

#include "riffle/tables.h"

/*
 * Each is a one-entry array whose value is the whole table, typed from the program's BTF so that
 * bpftool shows its fields. `fds` is in the order of TABLES.
 */
int table_maps_create(const struct btf *program_types, const struct table_sizes *size, int *fds);
