/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Native or generic XDP: from what is attached, or else from what the driver declares. */
#include <linux/genetlink.h>

#include "datapath/attach.h"
#include "doctor/checks.h"

/* From linux/netdev.h, which came with Linux 6.3 and so is not among 6.1's headers. */
enum {
	NETDEV_GET = 1,
	NETDEV_IFINDEX = 1,
	NETDEV_XDP_FEATURES = 3,
	NETDEV_XDP_BASIC = 1,
};

static int on_family(const struct nlmsghdr *message, void *family)
{
	const struct nlattr *id = netlink_attribute(message, GENL_HDRLEN, CTRL_ATTR_FAMILY_ID);

	if (id)
		*(__u16 *)family = mnl_attr_get_u16(id);
	return MNL_CB_OK;
}

static int on_device(const struct nlmsghdr *message, void *native)
{
	const struct nlattr *features =
		netlink_attribute(message, GENL_HDRLEN, NETDEV_XDP_FEATURES);

	*(bool *)native = features && mnl_attr_get_u64(features) & NETDEV_XDP_BASIC;
	return MNL_CB_OK;
}

static void begin(struct netlink_request *request, int family, __u8 command)
{
	struct genlmsghdr *header = netlink_begin(request, family, 0, sizeof(*header));

	*header = (struct genlmsghdr){ .cmd = command, .version = 1 };
}

static int ask_driver(unsigned int ifindex, bool *native)
{
	struct mnl_socket *socket = mnl_socket_open2(NETLINK_GENERIC, SOCK_CLOEXEC);
	struct netlink_request request;
	__u16 family = 0;
	int err;

	if (!socket)
		return -EIO;
	begin(&request, GENL_ID_CTRL, CTRL_CMD_GETFAMILY);
	mnl_attr_put_strz(&request.header, CTRL_ATTR_FAMILY_NAME, "netdev");
	err = netlink_send(socket, &request, on_family, &family);
	begin(&request, family, NETDEV_GET);
	mnl_attr_put_u32(&request.header, NETDEV_IFINDEX, ifindex);
	err = err ?: netlink_send(socket, &request, on_device, native);
	netlink_close(socket);
	return err;
}

static void check_driver(json_t *findings, const struct interface *interface)
{
	bool native = false;

	if (ask_driver(interface->index, &native))
		findings_add(
			findings, "mode", VERDICT_WARNING,
			"this kernel does not say whether %s has native XDP; ask again while Riffle is attached",
			interface->name);
	else if (native)
		findings_add(findings, "mode", VERDICT_OK, "the driver of %s has native XDP",
			     interface->name);
	else
		findings_add(
			findings, "mode", VERDICT_WARNING,
			"the driver of %s offers no native XDP, and generic mode is several times slower",
			interface->name);
}

void check_driver_mode(json_t *findings, const struct interface *interface)
{
	struct attachment attachment;
	struct error error;

	if (attachment_find(interface->index, &attachment, &error)) {
		findings_add(findings, "mode", VERDICT_WARNING, "%s", error.text);
	} else if (!attachment.occupied) {
		check_driver(findings, interface);
	} else if (!attachment.dispatcher && !attachment.program_id) {
		findings_add(
			findings, "mode", VERDICT_FAULT,
			"the XDP program \"%s\" has %s to itself; remove it, or load it through libxdp",
			attachment.occupant, interface->name);
		findings_suggest(findings, "ip link set dev %s %s off", interface->word,
				 attachment.generic ? "xdpgeneric" : "xdpdrv");
	} else if (attachment.generic) {
		findings_add(
			findings, "mode", VERDICT_WARNING,
			"%s runs XDP in generic mode, which is several times slower; `riffle run` logs why when it first attaches",
			interface->name);
	} else {
		findings_add(findings, "mode", VERDICT_OK, "%s runs XDP in native mode",
			     interface->name);
	}
}
