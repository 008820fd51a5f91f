#pragma once

/* Finds the user's ssh command and configuration as git would, and resolves host aliases. */

#include "policy/project.h"
#include "verdict/host.h"

/*
 * Appends the words that start it, to which ssh's arguments can be added: GIT_SSH_COMMAND, the
 * user's core.sshCommand, GIT_SSH or plain ssh. Fails if that is missing or lies in the checkout.
 */
int ssh_command(struct strv *argv, const struct project *project, struct error *err);

/* Appends the arguments that name a remote's server: [-p PORT] -- [USER@]HOST. */
void ssh_add_destination(struct strv *argv, const struct url *url);

/*
 * Appends the files that ssh takes its settings from, missing ones too. Unless it is NULL, `named`
 * gets what else steers it: scripts that those files name, and directories that they include.
 */
void ssh_list_config(struct strv *files, struct strv *named, const struct project *project);

/* The same, starting from `files`. A relative Include is below dir. */
void ssh_add_included(struct strv *files, struct strv *named, const char *home, const char *dir);

/* Finds the host and port that ssh would connect to for a remote, after resolving aliases. */
int ssh_resolve(struct target *target, const struct project *project, const struct url *url,
		struct error *err);
