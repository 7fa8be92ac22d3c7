/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the agent does for each command on its control socket. */
#pragma once

#include "agent/control.h"

/* The context is the agent. */
control_handler handle_request;
