#pragma once

/* What both back ends do in the process that becomes the command. */

#include <stdint.h>

#include "plan/plan.h"

/* Fails if descriptor 0, 1 or 2 is a directory, through which openat() could escape the sandbox. */
int exec_check_streams(struct error *err);

/* Blocks every signal, remembering the mask for exec_restore_signals(). Call it before forking. */
void exec_block_signals(void);

/* Puts back the signal mask that projbox was started with. */
void exec_restore_signals(void);

/* In the parent, after the fork: unblocks signals and raises the descriptor limit. */
void exec_forked(void);

/* Executes argv as a shell would, or says why not and exits with 126 or 127. */
_Noreturn void exec_command(const struct strv *argv, const struct strv *env);

/* Lowers RLIMIT_NPROC for good. */
void exec_limit_processes(uint64_t max);

/* Whatever was refused a process has usually ended by the time that we count. */
bool exec_is_near_limit(uint64_t count, uint64_t max);
