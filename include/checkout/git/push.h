#pragma once

/* The reader's examination of one push: which commits it drops, and which secrets it carries. */

#include <uv.h>

#include "checkout/undo/git.h"

struct examination {
	struct undo undo;
	char *view; /* has the pack's objects and the checkout's */

	/* The supervisor's facts, which monitor/push_review.c explains. */
	struct strv commands, bases, fixed_tips, other_tips, sent, secrets;
	const char *email, *shallow, *remote;

	struct strv new_tips, remote_tips; /* the latter with the old ids */
	struct strv pack;		   /* the ids of its objects */

	/* objects.c */
	uv_loop_t loop;
	struct subprocess *cat_file;
	int socket;
	struct buf unread;
};

enum object_type { OBJECT_MISSING, OBJECT_COMMIT, OBJECT_TAG, OBJECT_OTHER };

/* Indexes the pack in `fd`, if that is not empty, and starts the git that objects_read() asks. */
int objects_open(struct examination *it, int fd, struct error *err);
void objects_close(struct examination *it);

/* Replaces `content`. git believes the agent's files, so what does not have that id is missing. */
enum object_type objects_read(struct examination *it, const char *id, struct buf *content);

/* Appends the ids that a commit or a tag leads to, trees aside. */
void objects_add_parents(struct strv *ids, const struct buf *content, size_t id_len);

/* Appends what `git rev-list` says, which the agent can sway; nothing if it fails. */
void objects_list(struct examination *it, const struct strv *tips, const char *const *options,
		  struct strv *lines);

/* push_losses.c: sends PUSH_LOSSES. */
void push_send_losses(struct examination *it);

/* push_leaks.c: sends PUSH_LEAK. */
int push_send_leak(struct examination *it, struct error *err);
