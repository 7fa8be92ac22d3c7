// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Finds the command, runs it, and turns its result into a message and an exit status. */
#include <locale.h>
#include <sodium.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "cli/commands.h"

#define VERSION "0.1.0"

enum {
	EXIT_MISUSE = 2
};

static const struct command *const commands[] = {
#define X(name) &name##_command,
	COMMANDS(X)
#undef X
};

static void print_overview(FILE *out)
{
	fputs("Usage: riffle COMMAND [OPTION]...\n\nA shuffle-shard load balancer in XDP.\n\n",
	      out);
	FOR_EACH(command, commands, ARRAY_SIZE(commands))
		fprintf(out, "  %-16s %s\n", (*command)->name, (*command)->summary);
	fputs("\n`riffle COMMAND --help` describes one, and `riffle --version` gives the version.\n",
	      out);
}

/* How many of the words spell the command's name, or 0. */
static int name_length(const struct command *command, char **words)
{
	const char *space = strchrnul(command->name, ' ');
	size_t first = space - command->name;

	if (strlen(words[0]) != first || strncmp(words[0], command->name, first) != 0)
		return 0;
	if (!*space)
		return 1;
	return words[1] && !strcmp(words[1], space + 1) ? 2 : 0;
}

static int execute(const struct command *command, int argc, char **argv)
{
	struct invocation invocation = { 0 };
	struct error error;
	int err = command_parse(command, argc, argv, &invocation, &error);

	if (!err && invocation.wants_help)
		command_print_help(command, stdout);
	else if (!err)
		err = command->run(&invocation, &error);
	free(invocation.options);
	if ((fflush(stdout) || ferror(stdout)) && !err)
		err = fail_errno(&error, -EIO, "cannot write the output");
	if (err == MISUSE) {
		log_line("riffle %s: %s; see `riffle %s --help`", command->name, error.text,
			 command->name);
		return EXIT_MISUSE;
	}
	if (err)
		log_line("%s", error.text);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	setlocale(LC_CTYPE, "C.UTF-8");
	if (sodium_init() < 0) {
		log_line("cannot start libsodium");
		return EXIT_FAILURE;
	}
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_MISUSE;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("riffle " VERSION);
		return EXIT_SUCCESS;
	}
	FOR_EACH(command, commands, ARRAY_SIZE(commands)) {
		int words = name_length(*command, argv + 1);

		if (words)
			return execute(*command, argc - words, argv + words);
	}
	if (!strcmp(argv[1], "help") || !strcmp(argv[argc - 1], "--help") ||
	    !strcmp(argv[argc - 1], "-h")) {
		print_overview(stdout);
		return EXIT_SUCCESS;
	}
	log_line("riffle: unknown command \"%s\"; see `riffle --help`", argv[1]);
	return EXIT_MISUSE;
}
