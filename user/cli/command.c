// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "cli/command.h"

#include <getopt.h>
#include <string.h>

#include "base/memory.h"

/* getopt returns this plus the option's index, for options that have no letter. */
enum {
	FIRST_LONG_CODE = 256
};

const struct command_option config_option = { "config", "FILE", "the configuration",
					      .letter = 'c' };
const struct command_option force_option = { "force", NULL,
					     "accept a change that breaks open connections" };
const struct command_option json_option = { "json", .help = "print JSON" };
const struct command_option service_option = { "service", "NAME",
					       "which service, where there are several",
					       .letter = 's' };
const struct command_option state_dir_option = {
	"state-dir", "DIR",
	.help = "this instance's files and socket (default " DEFAULT_STATE_DIR ")"
};

static int option_code(const struct command *command, int index)
{
	return command->options[index]->letter ?: FIRST_LONG_CODE + index;
}

static void describe_for_getopt(const struct command *command, struct option *names, char *letters)
{
	*names++ = (struct option){ "help", no_argument, NULL, 'h' };
	letters = stpcpy(letters, ":h");
	for (int i = 0; command->options[i]; i++) {
		const struct command_option *option = command->options[i];

		*names++ = (struct option){ option->name, !!option->value, NULL,
					    option_code(command, i) };
		if (option->letter) {
			*letters++ = option->letter;
			letters = stpcpy(letters, option->value ? ":" : "");
		}
	}
}

static int take_option(const struct command *command, int code, const char *word,
		       struct invocation *invocation, struct error *error)
{
	if (code == ':')
		return fail(error, MISUSE, "%s needs a value", word);
	for (int i = 0; command->options[i]; i++) {
		const struct command_option *option = command->options[i];

		if (option_code(command, i) != code)
			continue;
		if (!option->repeats && option_value(invocation, option))
			return fail(error, MISUSE, "--%s is given twice", option->name);
		*APPEND(invocation->options, invocation->option_count) =
			(struct given_option){ option, optarg ?: "" };
		return 0;
	}
	return fail(error, MISUSE, "unknown option %s", word);
}

int command_parse(const struct command *command, int argc, char **argv,
		  struct invocation *invocation, struct error *error)
{
	struct option names[COMMAND_OPTIONS_MAX + 2] = { 0 };
	char letters[2 * COMMAND_OPTIONS_MAX + 3];
	int code, err = 0;

	describe_for_getopt(command, names, letters);
	while (!err && (code = getopt_long(argc, argv, letters, names, NULL)) != -1) {
		if (code == 'h')
			invocation->wants_help = true;
		else
			err = take_option(command, code, argv[optind - 1], invocation, error);
	}
	invocation->operands = argv + optind;
	invocation->operand_count = argc - optind;
	if (!err && invocation->operand_count && !command->operands)
		return fail(error, MISUSE, "unexpected argument \"%s\"", argv[optind]);
	return err;
}

void command_print_help(const struct command *command, FILE *out)
{
	fprintf(out, "Usage: riffle %s%s%s%s\n\n%s.\n", command->name,
		command->options[0] ? " [OPTION]..." : "", command->operands ? " " : "",
		command->operands ?: "", command->summary);
	if (command->details)
		fprintf(out, "\n%s", command->details);
	for (int i = 0; command->options[i]; i++) {
		const struct command_option *option = command->options[i];
		char letter[] = { '-', option->letter, ',', '\0' }, form[64];

		snprintf(form, sizeof(form), "%3s --%s %s", option->letter ? letter : "",
			 option->name, option->value ?: "");
		fprintf(out, "%s  %-28s %s\n", i ? "" : "\n", form, option->help);
	}
}

const char *option_nth(const struct invocation *invocation, const struct command_option *option,
		       size_t nth)
{
	FOR_EACH(given, invocation->options, invocation->option_count)
		if (given->option == option && !nth--)
			return given->value;
	return NULL;
}

const char *option_value(const struct invocation *invocation, const struct command_option *option)
{
	return option_nth(invocation, option, 0);
}

const char *option_state_dir(const struct invocation *invocation)
{
	return option_value(invocation, &state_dir_option) ?: DEFAULT_STATE_DIR;
}
