/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "config/check_text.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <curl/curl.h>
#include <sodium.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"

enum {
	MESSAGE_BYTES_MAX = 1024, /* fits one datagram in any tunnel */
	CA_FILE_MIB_MAX = 1
};

int read_http_path(struct reader *reader, const struct field *field, const struct node *value,
		   void *target)
{
	if (read_name(reader, field, value, target))
		return -EINVAL;
	if (*value->text != '/')
		return refuse(reader, value, "%s is \"%s\"; it must be a path such as /healthz",
			      field->name, value->text);
	return 0;
}

int read_http_host(struct reader *reader, const struct field *field, const struct node *value,
		   void *target)
{
	CURLU *parsed;
	char *url;
	bool valid;

	if (read_name(reader, field, value, target))
		return -EINVAL;
	parsed = must_have(curl_url());
	url = format_text("http://%s", value->text);
	valid = !strpbrk(value->text, "/?#@") && !curl_url_set(parsed, CURLUPART_URL, url, 0);
	curl_url_cleanup(parsed);
	free(url);
	return valid ? 0
		     : refuse(reader, value,
			      "host is \"%s\"; it must be a name such as example.com or example.com:8080",
			      value->text);
}

static struct bytes keep_bytes(struct reader *reader, const void *data, size_t size)
{
	return (struct bytes){ config_keep_text(reader->config, data, size), size };
}

int read_text_bytes(struct reader *reader, const struct field *field, const struct node *value,
		    void *target)
{
	if (expect_scalar(reader, field->name, value))
		return -EINVAL;
	if (strlen(value->text) > MESSAGE_BYTES_MAX)
		return refuse(reader, value, "%s is longer than %d bytes", field->name,
			      MESSAGE_BYTES_MAX);
	*(struct bytes *)target = keep_bytes(reader, value->text, strlen(value->text));
	return 0;
}

int read_hex_bytes(struct reader *reader, const struct field *field, const struct node *value,
		   void *target)
{
	unsigned char data[MESSAGE_BYTES_MAX];
	size_t size;

	if (expect_scalar(reader, field->name, value))
		return -EINVAL;
	if (sodium_hex2bin(data, sizeof(data), value->text, strlen(value->text), " \n", &size,
			   NULL) ||
	    !size)
		return refuse(reader, value,
			      "%s must be 1 to %d pairs of hexadecimal digits, such as \"00 ff\"",
			      field->name, MESSAGE_BYTES_MAX);
	*(struct bytes *)target = keep_bytes(reader, data, size);
	return 0;
}

int read_ca_file(struct reader *reader, const struct field *field, const struct node *value,
		 void *target)
{
	struct file_content content;
	char *path;
	int err = 0;

	if (expect_scalar(reader, field->name, value))
		return -EINVAL;
	path = path_beside(reader->config->path, value->text);
	if (file_read(path, CA_FILE_MIB_MAX, &content, reader->error))
		err = refuse_at(reader, value);
	else if (!strstr(content.bytes, "-----BEGIN CERTIFICATE-----"))
		err = refuse(reader, value, "%s has no certificate in PEM form", path);
	else
		*(struct bytes *)target = keep_bytes(reader, content.bytes, content.size);
	free(content.bytes);
	free(path);
	return err;
}

static int read_dns_type(struct reader *reader, const struct node *node, ns_type *type)
{
	static const char *const names[] = { "A",   "AAAA", "CNAME", "MX",  "NS",
					     "PTR", "SOA",  "SRV",   "TXT", NULL };
	static const ns_type types[] = { ns_t_a,   ns_t_aaaa, ns_t_cname, ns_t_mx, ns_t_ns,
					 ns_t_ptr, ns_t_soa,  ns_t_srv,	  ns_t_txt };
	unsigned int choice = 0;
	int err = node ? read_choice(reader, &(struct field){ "type", .choices = names }, node,
				     &choice)
		       : 0;

	*type = types[choice];
	return err;
}

int read_dns_query(struct reader *reader, const struct node *check, struct bytes *query)
{
	const struct node *value = node_find(check, "dns");
	unsigned char *message;
	const char *name;
	ns_type type;
	int size;

	if (read_name(reader, &(struct field){ .name = "dns" }, value, &name) ||
	    read_dns_type(reader, node_find(check, "type"), &type))
		return -EINVAL;
	if (ares_create_query(name, ns_c_in, (int)type, 0, true, &message, &size, 0))
		return refuse(reader, value, "dns is \"%s\"; it must be a name such as example.com",
			      name);
	*query = keep_bytes(reader, message, size);
	ares_free_string(message);
	return 0;
}
