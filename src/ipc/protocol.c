#include "ipc/protocol.h"

#include <limits.h>
#include <stdlib.h>

#include "base/file.h"
#include "verdict/host.h"

#define YES 1
#define PORT 65535
#define BYTES INT64_MAX
#define REMOTE_MAX (16 * KIB)
/* A remedy may repeat a path as long as a whole HTTP head. */
#define LOGGED_MAX (128 * KIB)

/* clang-format off */
const struct message_shape message_shapes[MESSAGE_TYPES] = {
	/* name, largest numbers, fewest and most texts, longest text, descriptors, sender */
	[REQUEST_OPEN] = { "OPEN", { PORT, YES, YES, YES }, 1, 1, HOST_MAX, 0, PEER_WORKER },
	[REQUEST_DIAL] = { "DIAL", { 0 }, 0, 0, 0, 0, PEER_WORKER },
	[REQUEST_CHECK_NAME] = { "CHECK_NAME", { YES }, 1, 1, HOST_MAX, 0, PEER_WORKER },
	[REQUEST_SSH] = { "SSH", { SSH_LFS_AUTHENTICATE, YES, 3 }, 1, 1, REMOTE_MAX, 0, PEER_WORKER },
	[REQUEST_LENT_COMMAND] = { "LENT_COMMAND", { LENT_TOOL }, 1, LENT_MAX_WORDS, LENT_MAX_BYTES, 0, PEER_WORKER },
	[REQUEST_END] = { "END", { OUTCOME_FAILED, YES, BYTES, BYTES, PORT }, 5, 5, 16 * KIB, 0, PEER_WORKER },
	[REQUEST_CREDENTIAL] = { "CREDENTIAL", { 0 }, 1, 1, REMOTE_MAX, 0, PEER_WORKER },
	[REQUEST_CREDENTIAL_USED] = { "CREDENTIAL_USED", { YES }, 1, 1, REMOTE_MAX, 0, PEER_WORKER },
	[REQUEST_PUSH_HELD] = { "PUSH_HELD", { 0 }, 1, 1, MIB, 0, PEER_WORKER },
	[REQUEST_PUSH_DONE] = { "PUSH_DONE", { 0 }, 2, 1 + PUSH_MAX_REFS, 2 * KIB, 0, PEER_WORKER },
	[REQUEST_LOG_NOTE] = { "LOG_NOTE", { 0 }, 1, 1, 4 * KIB, 0, PEER_WORKER },
	[REQUEST_LOG_REQUEST] = { "LOG_REQUEST", { PORT, YES }, 6, 6, LOGGED_MAX, 0, PEER_WORKER },
	[REQUEST_LOG_BAD_PUSH] = { "LOG_BAD_PUSH", { PORT }, 2, 2, KIB, 0, PEER_WORKER },
	[REQUEST_GATEWAY_PORT] = { "GATEWAY_PORT", { PORT, UINT32_MAX }, 1, 1, HOST_MAX, 0, PEER_WORKER },
	[REQUEST_MISS] = { "MISS", { PORT }, 1, 1, HOST_MAX, 0, PEER_WORKER },
	[REQUEST_READY] = { "READY", { 0 }, 1, 1, KIB, 0, PEER_WORKER },
	[REQUEST_PONG] = { "PONG", { 0 }, 0, 0, 0, 0, PEER_WORKER },
	[REQUEST_PUSH_CHECK] = { "PUSH_CHECK", { YES }, 1, 1 + PUSH_MAX_REFS, 2 * KIB, 0, PEER_WORKER },
	[REQUEST_EXPLAIN] = { "EXPLAIN", { 0 }, 1, 1, 64 * KIB, 0, PEER_WORKER },
	[REQUEST_BROWSE] = { "BROWSE", { 0 }, 1, 1, 4 * KIB, 0, PEER_WORKER },
	[REQUEST_AUTHORITY] = { "AUTHORITY", { 0 }, 1, 1, 4 * KIB, 0, PEER_WORKER },
	[REQUEST_ROOTS] = { "ROOTS", { 0 }, 0, 0, 0, 0, PEER_WORKER },
	[REQUEST_SECRETS] = { "SECRETS", { 0 }, 0, 0, 0, 0, PEER_WORKER },

	[JOB_ITEM] = { "ITEM", { JOB_LISTS - 1 }, 1, 1, JOB_TEXT_MAX, 0, PEER_JOB },
	[JOB_NOTICE] = { "NOTICE", { 0 }, 1, 1, JOB_TEXT_MAX, 0, PEER_JOB },
	[JOB_DONE] = { "DONE", { YES, INT32_MAX }, 2, 2, KIB, 0, PEER_JOB },
	[JOB_FINDING] = { "FINDING", { 3 }, 3, 3, JOB_TEXT_MAX, 0, PEER_JOB },
	[ASK_SET_MODE] = { "SET_MODE", { 07777 }, 1, 1, PATH_MAX, 0, PEER_JOB },
	[ASK_LINK_PACK] = { "LINK_PACK", { 0 }, 2, 2, PATH_MAX, 0, PEER_JOB },
	[ASK_OPEN_INDEX] = { "OPEN_INDEX", { 0 }, 1, 1, PATH_MAX, 0, PEER_JOB },
	[ASK_END_RUN] = { "END_RUN", { YES }, 0, 0, 0, 0, PEER_WRITER },
	[ASK_OUTSIDE_WORKTREE] = { "OUTSIDE_WORKTREE", { YES }, 1, 1, PATH_MAX, 0, PEER_WRITER },
	[ASK_LEADS_BACK] = { "LEADS_BACK", { 0 }, 2, 2, PATH_MAX, 0, PEER_WRITER },
	[ASK_MAY_FETCH] = { "MAY_FETCH", { 0 }, 1, 1, REMOTE_MAX, 0, PEER_WRITER },
	[ASK_KEEP_HOOKS_PATH] = { "KEEP_HOOKS_PATH", { 0 }, 1, 1, KIB, 0, PEER_WRITER },

	/* These come from a trusted peer, so they have no bounds. Only they carry descriptors. */
	[JOB_DONE_WITH_FD] = { .fd_count = 1 },
	[JOB_ORDER_WITH_FD] = { .fd_count = 1 },
	[ANSWER_CONNECTED] = { .fd_count = 1 },
	[ANSWER_SSH_STARTED] = { .fd_count = 2 },
	[ANSWER_PUSH_FILE] = { .fd_count = 1 },
	[ANSWER_RESULT_WITH_FD] = { .fd_count = 1 },
	[ANSWER_GATEWAY_PORT] = { .fd_count = 1 },
	[ORDER_TRANSPARENT] = { .fd_count = 1 },
	[ORDER_LISTEN] = { .fd_count = 1 },
	[ORDER_RELAY] = { .fd_count = 2 },
};
/* clang-format on */

const char *message_optional(const struct message *message, size_t index)
{
	return *message->texts[index] ? message->texts[index] : NULL;
}

int message_take_fd(struct message *message, size_t index)
{
	int fd = message->fds[index];

	message->fds[index] = -1;
	return fd;
}

void message_release(struct message *message)
{
	for (size_t i = 0; i < message_shapes[message->type].fd_count; i++)
		fd_close(&message->fds[i]);
	free((void *)message->texts);
	*message = (struct message){ 0 };
}
