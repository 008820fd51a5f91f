#pragma once

/* Requests that change a network namespace, over NETLINK_ROUTE. */

#include <linux/rtnetlink.h>
#include <stdint.h>

#include "base/buf.h"

/* Starts a request, whose fixed part is `body`. */
void netlink_begin(struct buf *request, int type, int flags, const void *body, size_t len);

/* Appends an attribute. Returns its offset, for netlink_close_nest(). */
size_t netlink_add(struct buf *request, int type, const void *value, size_t len);
void netlink_add_32(struct buf *request, int type, uint32_t value);

/* Extends the attribute at that offset over all that has been appended since. */
void netlink_close_nest(struct buf *request, size_t offset);

/* Sends the request and empties it. Returns -1 with errno set if the kernel refuses it. */
int netlink_call(int fd, struct buf *request);
