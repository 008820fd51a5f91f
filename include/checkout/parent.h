#pragma once

/* How a reader or a writer talks to the process that it serves. Any thread may call these. */

#include "base/strv.h"
#include "ipc/link.h"

/* From now on, notice() and file_set_mode_at() go by way of this link too. */
void parent_adopt(struct link *link);

/* Items are sent at the latest with the result. */
void parent_send_item(unsigned list, const char *text);
void parent_send_list(unsigned list, const struct strv *texts);
void parent_send_done(int result, const struct error *err);

/* `replaced` is an earlier message that this one corrects, or NULL. */
void parent_send_finding(unsigned flags, const char *path, const char *message,
			 const char *replaced);

/* A line for the exit report, about a file, which ends with the command to act on it. */
void parent_report(const char *path, const char *format, ...) PRINTF(2);

/* Returns the answer's first number, or `otherwise` if the parent has gone. */
uint64_t parent_ask(const struct message *request, uint64_t otherwise);

/* Opens an index that we were refused, if its worktree is in our directories. Sets errno. */
int parent_open_index(const char *path);

/* linkat() from the checkout into the store, which a reader may not call itself. Sets errno. */
int parent_link_pack(const char *path, const char *link);

/* Whether the parent has gone, or has sent another order without waiting for this one. */
bool parent_has_moved_on(void);

/* Returns as link_await() does, and also with 0 as soon as `other`, unless it is -1, is readable.
 */
int parent_await(struct message *order, int other, int timeout_ms);

/* For work that the user is waiting for: has this process exit as soon as its parent does. */
void parent_exit_together(void);
void parent_outlive(void); /* takes that back */
