#pragma once

/*
 * Signals and job control. The command stays in the caller's process group, so the terminal
 * signals it directly; the supervisor passes on what is sent to it alone, and stops when the
 * command stops.
 */

#include "sandbox/sandbox.h"

/* Call it after the sandbox has forked, which must not inherit the handlers. */
int terminal_start(uv_loop_t *loop, struct sandbox *sandbox, struct error *err);

/* Whether a shell, or whoever sent us SIGTSTP, would expect us to stop with the command. */
bool terminal_should_suspend(void);

/* Stops this process as the terminal would have, and returns when it is continued. */
void terminal_suspend(void);

/* Takes the terminal back. After a command that was killed, its modes are put back too. */
void terminal_finish(bool was_killed);

/* After Ctrl-C, exits by SIGINT as the command did, so that a shell stops its loop or script. */
void terminal_pass_on_interrupt(void);

/* Rings the bell, if the run's output is on a terminal. Returns false if that is busy just now. */
bool terminal_ring(void);

/* Whether a person is there to answer a question. */
bool terminal_is_attended(void);

/* How often SIGINT or SIGTERM has come since terminal_start(), for a wait that the user may end. */
unsigned terminal_count_interrupts(void);
