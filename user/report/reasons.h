/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Why a backend takes no new flows, in words. */
#pragma once

#include "riffle/tables.h"

const char *reach_reason(enum reach reach);

/* "" for a backend that serves. `failure` is what its check last said, or "". */
const char *backend_reason(const struct backend_record *record, const char *failure);
