/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/output.h"

enum {
	DEFAULT_COUNT = 20,
	COUNT_MAX = 1000,
	FIRST_WAIT_US = 250000,
	REFRESH_US = 1000000,
	BAR_WIDTH = 40,
	NAME_WIDTH_MAX = 48
};

#define CLEAR_SCREEN "\033[H\033[2J"
#define ELLIPSIS "..."
#define NO_WRAP "\033[?7l"
#define WRAP "\033[?7h"

static const struct command_option once_option = {
	"once", NULL, "print one view and exit, as when the output is not a terminal"
};
static const struct command_option count_option = { "count", "N",
						    "how many tenants; the default is 20",
						    .letter = 'n' };

struct amount {
	char text[16];
};

static struct amount amount(long long number)
{
	double value = (double)number;
	struct amount result;
	int thousands = 0;

	for (; value >= 1000 && thousands < 4; thousands++)
		value /= 1000;
	snprintf(result.text, sizeof(result.text), "%.*f%.1s", thousands > 0, value,
		 thousands ? &"kMGT"[thousands - 1] : "");
	return result;
}

/* A long name would push its figures off the screen. It is cut between characters of UTF-8. */
static void shorten_name(json_t *tenant)
{
	const char *name = text_at(tenant, "tenant");
	int length = NAME_WIDTH_MAX - (int)strlen(ELLIPSIS);

	if (strlen(name) <= NAME_WIDTH_MAX)
		return;
	while ((name[length] & 0xc0) == 0x80)
		length--;
	json_object_set_new(tenant, "tenant", json_sprintf("%.*s" ELLIPSIS, length, name));
}

static void print_tenants(const json_t *tenants, size_t most)
{
	int service = column_width(tenants, "service", "SERVICE"),
	    name = MIN(column_width(tenants, "tenant", "TENANT"), NAME_WIDTH_MAX);

	printf("%-*s  %-*s %9s %9s %9s %9s  SHARD\n", service, "SERVICE", name, "TENANT",
	       "PACKETS/s", "BYTES/s", "NEW/s", "DROPS/s");
	for (size_t i = 0; i < json_array_size(tenants) && i < most; i++) {
		const json_t *tenant = json_array_get(tenants, i);

		printf("%-*s  %-*s %9s %9s %9s %9s %s", service, text_at(tenant, "service"), name,
		       text_at(tenant, "tenant"),
		       amount(integer_at(tenant, "packets_per_second")).text,
		       amount(integer_at(tenant, "bytes_per_second")).text,
		       amount(integer_at(tenant, "connections_per_second")).text,
		       amount(integer_at(tenant, "drops_per_second")).text,
		       flag_at(tenant, "quarantined") ? " (quarantined)" : "");
		print_words(json_object_get(tenant, "shard"));
		putchar('\n');
	}
}

static void print_backends(const json_t *backends, size_t most)
{
	int service = column_width(backends, "service", "SERVICE"),
	    name = column_width(backends, "name", "BACKEND");
	long long busiest = MAX(1, integer_at(json_array_get(backends, 0), "packets_per_second"));

	printf("\n%-*s  %-*s %9s\n", service, "SERVICE", name, "BACKEND", "PACKETS/s");
	for (size_t i = 0; i < json_array_size(backends) && i < most; i++) {
		const json_t *backend = json_array_get(backends, i);
		long long rate = integer_at(backend, "packets_per_second");

		printf("%-*s  %-*s %9s  ", service, text_at(backend, "service"), name,
		       text_at(backend, "name"), amount(rate).text);
		for (long long cell = 0; cell * busiest < rate * BAR_WIDTH; cell++)
			putchar('#');
		puts(flag_at(backend, "serving") ? "" : " out");
	}
	if (json_array_size(backends) > most)
		printf("and %zu less busy\n", json_array_size(backends) - most);
}

static void print_text(const json_t *view)
{
	print_tenants(json_object_get(view, "tenants"), SIZE_MAX);
	print_backends(json_object_get(view, "backends"), SIZE_MAX);
}

/* The headings, the gap and the last line take five rows. */
static void draw(const json_t *view)
{
	const json_t *tenants = json_object_get(view, "tenants"),
		     *backends = json_object_get(view, "backends");
	struct winsize window = { 0 };
	size_t rows, tenant_rows;

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
	rows = MAX(window.ws_row ?: 24, 7) - 5;
	tenant_rows =
		MIN(json_array_size(tenants), rows - MIN(json_array_size(backends), rows / 2));
	for (size_t i = 0; i < json_array_size(tenants); i++)
		shorten_name(json_array_get(tenants, i));
	fputs(CLEAR_SCREEN NO_WRAP, stdout);
	print_tenants(tenants, tenant_rows);
	print_backends(backends, rows - tenant_rows);
	fputs(WRAP, stdout);
	fflush(stdout);
}

static int compare_loads(const void *a, const void *b)
{
	const json_t *x = *(json_t *const *)a, *y = *(json_t *const *)b;

	return COMPARE(integer_at(y, "packets_per_second"), integer_at(x, "packets_per_second"))
		       ?: strcmp(text_at(x, "name"), text_at(y, "name"));
}

/* Gives each backend its rate, and puts the busiest first. `counted` has their last counts. */
static void add_rates(json_t *view, json_t *counted, __u64 elapsed_ms)
{
	json_t *backends = json_object_get(view, "backends"), *sorted = json_array(), *backend;
	json_t **order = allocate(json_array_size(backends), sizeof(json_t *));
	size_t i;

	json_array_foreach(backends, i, backend) {
		char *label =
			format_text("%s %s", text_at(backend, "service"), text_at(backend, "name"));
		long long packets = integer_at(backend, "packets"),
			  before = json_object_get(counted, label) ? integer_at(counted, label)
								   : packets;

		json_object_set_new(backend, "packets_per_second",
				    json_integer(MAX(0, packets - before) * SECOND_MS /
						 (long long)MAX(elapsed_ms, 1)));
		json_object_set_new(counted, label, json_integer(packets));
		order[i] = backend;
		free(label);
	}
	sort_array(order, i, sizeof(json_t *), compare_loads);
	FOR_EACH(each, order, i)
		json_array_append(sorted, *each);
	json_object_set_new(view, "backends", sorted);
	free(order);
}

static int run(const struct invocation *invocation, struct error *error)
{
	bool live = isatty(STDOUT_FILENO) && !option_value(invocation, &once_option) &&
		    !option_value(invocation, &json_option);
	const char *count_text = option_value(invocation, &count_option);
	unsigned long count = DEFAULT_COUNT;
	json_t *counted, *view;
	__u64 last_ms = 0;
	int err = 0;

	if (count_text && !text_to_number(count_text, 1, COUNT_MAX, &count))
		return fail(error, MISUSE, "--count is \"%s\"; it must be from 1 to %d", count_text,
			    COUNT_MAX);
	counted = json_object();
	for (int turn = 0; !err && (live || turn < 2); turn++) {
		usleep(turn > 1 ? REFRESH_US : turn * FIRST_WAIT_US);
		err = ask_agent(invocation,
				json_pack("{s:s, s:s*, s:i}", "command", "top", "service",
					  option_value(invocation, &service_option), "count",
					  (int)count),
				&view, error);
		if (err)
			break;
		add_rates(view, counted, monotonic_ms() - last_ms);
		last_ms = monotonic_ms();
		if (turn && live)
			draw(view);
		else if (turn)
			print_report(invocation, view, print_text);
		json_decref(view);
	}
	json_decref(counted);
	return err;
}

const struct command top_command = {
	.name = "top",
	.summary = "Show the heaviest tenants, and each backend's load",
	.details =
		"Tenants' rates are estimated from samples of the last two seconds. Ctrl-C ends the live view.\n",
	.options = { &service_option, &count_option, &once_option, &json_option,
		     &state_dir_option },
	.run = run,
};
