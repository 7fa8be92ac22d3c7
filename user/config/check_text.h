/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The readers of a check's settings that are more than a number or a word. */
#pragma once

#include "config/fields.h"

field_reader read_http_path;  /* const char * */
field_reader read_http_host;  /* const char * */
field_reader read_text_bytes; /* struct bytes */
field_reader read_hex_bytes;  /* struct bytes */
field_reader read_ca_file;    /* struct bytes */

/* Makes the query for the `dns` and `type` of a check. */
int read_dns_query(struct reader *reader, const struct node *check, struct bytes *query);
