#pragma once

/* Each subcommand returns an exit status, or -1 with err set. */

#include "cli/args.h"

int command_allow(struct invocation *call, struct error *err);
int command_changes(struct invocation *call, struct error *err);
int command_clones(struct invocation *call, struct error *err);
int command_deny(struct invocation *call, struct error *err);
int command_doctor(struct invocation *call, struct error *err);
int command_forget(struct invocation *call, struct error *err);
int command_hook(struct invocation *call, struct error *err);
int command_init(struct invocation *call, struct error *err);
int command_log(struct invocation *call, struct error *err);
int command_policy(struct invocation *call, struct error *err);
int command_profile(struct invocation *call, struct error *err);
int command_runs(struct invocation *call, struct error *err);
int command_trust(struct invocation *call, struct error *err);
int command_undo(struct invocation *call, struct error *err);
int command_why(struct invocation *call, struct error *err);
int command_wrap(struct invocation *call, struct error *err);

/* Prints the names of the copies, or the ids of the runs, one a line. Returns an exit status. */
int complete_main(char *const *args);

/* `projbox allow` with no argument: lists what is held or was lately refused, to pick from. */
int picker_run(struct options *options, struct error *err);
