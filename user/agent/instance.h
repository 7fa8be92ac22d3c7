/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What makes an instance the only one: of its state directory, and of its interface. */
#pragma once

#include <net/if.h>
#include <sys/un.h>

#include "base/error.h"

/* Each returns a descriptor that holds the claim until it is closed, or a negative errno. */
int claim_state_dir(const char *state_dir, struct error *error);
int claim_interface(const char *interface, unsigned int *ifindex, struct error *error);

/* The control socket's address, through a descriptor so that a long path still fits. */
struct sockaddr_un control_address(int state_dir_fd);

/* The state directory remembers its interface, so that `riffle detach` needs no configuration. */
int remember_interface(const char *state_dir, const char *interface, struct error *error);
int recall_interface(const char *state_dir, char interface[IFNAMSIZ], struct error *error);

/* Takes Riffle off the interface and forgets it. The caller holds both claims. */
int instance_detach(const char *state_dir, unsigned int ifindex, struct error *error);
