#pragma once

/* What `projbox changes` and `projbox undo` share: a confined process, and its output. */

#include "run/saves_process.h"

struct saves_command {
	struct repo repo;
	struct state state;
	struct saves_process saves;
	int output;
	uint64_t copied;
};

#define AUTO_SAVES_COMMAND AUTO(saves_command_close)
#define SAVES_COMMAND_INIT                                                                         \
	{                                                                                          \
		.output = -1                                                                       \
	}

/* Finds the checkout, which may have lost its `.git`. */
int saves_command_open(struct saves_command *command, struct error *err);

int saves_command_list(struct saves_command *command, bool as_json, struct error *err);

/* Prints the changes. The first word is RUN unless `are_paths`. For an undo, returns whether it has
 * work. */
int saves_command_show(struct saves_command *command, enum changes_form form, char **words,
		       bool are_paths, struct error *err);

void saves_command_close(struct saves_command *command);
