/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Builds the table of listeners. */
#pragma once

#include "datapath/roster.h"

void listeners_build(struct tables *tables, const struct config *config,
		     const struct roster *roster);
