/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The last step of the Internet checksum (RFC 1071). */
#pragma once

#include "riffle/address.h"

static __always_inline __sum16 checksum_finish(__u32 sum)
{
	sum = (sum & 0xffff) + (sum >> 16);
	return (__sum16) ~(sum + (sum >> 16));
}
