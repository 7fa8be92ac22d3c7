/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Stage: from a DNS message to the tenant of its first question (RFC 1035, 4.1). */
#pragma once

#include "riffle/stage/names.h"

enum {
	DNS_QUESTION_COUNT_END = 6,
	DNS_HEADER_BYTES = 12,
	DNS_TYPE_AND_CLASS_BYTES = 4
};

/* A first name has nothing before it to point to, so a compressed one is unreadable. */
static __always_inline bool read_dns_key(FRAME *frame, const struct service *service,
					 struct text message, struct tenant *tenant)
{
	struct text name = text_part(message, message.start + DNS_HEADER_BYTES,
				     message.end - DNS_TYPE_AND_CLASS_BYTES);
	struct scratch *scratch = SCRATCH();
	__u32 count = 0;

	if (unlikely(!scratch ||
		     !(word_before(message, message.start + DNS_QUESTION_COUNT_END) >> 48)))
		return false;
	name.end = find_labels(name, scratch, &count);
	return likely(name.end) && find_zone(frame, service, name, scratch, count, tenant);
}
