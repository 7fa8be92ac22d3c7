/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* A command describes itself once; parsing and help both read the description. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

/* Returned by a command that was called wrongly. It gives exit status 2, other errors 1. */
#define MISUSE (-EBADRQC)

enum {
	COMMAND_OPTIONS_MAX = 12
};

struct command_option {
	const char *name;
	const char *value; /* its placeholder in the help, or NULL for a flag */
	const char *help;
	char letter;
	bool repeats;
};

#define DEFAULT_STATE_DIR "/var/lib/riffle"

extern const struct command_option config_option, force_option, json_option, service_option,
	state_dir_option;

struct given_option {
	const struct command_option *option;
	const char *value;
};

struct invocation {
	struct given_option *options;
	size_t option_count;
	char **operands;
	size_t operand_count;
	bool wants_help;
};

struct command {
	const char *name;     /* one word or two */
	const char *operands; /* for the help, or NULL if it takes none */
	const char *summary;
	const char *details; /* optional */
	const struct command_option *options[COMMAND_OPTIONS_MAX];
	int (*run)(const struct invocation *invocation, struct error *error);
};

/* argv[0] is the last word of the command's name. The caller frees invocation->options. */
int command_parse(const struct command *command, int argc, char **argv,
		  struct invocation *invocation, struct error *error);
void command_print_help(const struct command *command, FILE *out);

/* The option's value the nth time that it was given: "" for a flag, NULL if there is none. */
const char *option_nth(const struct invocation *invocation, const struct command_option *option,
		       size_t nth);
const char *option_value(const struct invocation *invocation, const struct command_option *option);
const char *option_state_dir(const struct invocation *invocation);
