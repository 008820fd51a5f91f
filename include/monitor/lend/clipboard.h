#pragma once

/* Lends the image on a Linux desktop's clipboard, and nothing else that is there. */

#include "monitor/lend/lend.h"

/* In the directory that the sandbox reads. */
#define CLIPBOARD_FILE "clipboard.png"

/* The path of the user's wl-paste or xclip, for the display that they have. The caller frees it. */
char *clipboard_find_program(const struct project *project);

/* It takes no words of the agent's. */
int clipboard_prepare(struct lent_command *lent, const struct project *project,
		      const struct policy *policy, const char *const *words, struct error *err);

/* Shows the program's output to the sandbox if it is an image, and appends the file's path. */
int clipboard_deliver(int output, const char *shared_dir, struct buf *path, struct error *err);
