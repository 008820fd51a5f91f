#pragma once

#include "base/program.h"

/* These run inside the sandbox, in the place of the programs that the supervisor runs outside. */

/* `projbox --ssh PORT TOKEN ARGUMENT...`, which git runs for ssh. */
int ssh_shim_main(char *const *args);

/* `projbox --browse URL`, which is the sandbox's browser. */
int browse_shim_main(char *const *args);

/* `projbox --clipboard xclip|wl-paste ARG...` */
int clipboard_shim_main(char *const *args);

/* `projbox --sign FORMAT ARGUMENT...`, which git runs for ssh-keygen or gpg. */
int sign_shim_main(char *const *args);

/* `projbox --tool NAME PROGRAM CALLS ARGUMENT...`. PROGRAM is the real one. */
int tool_shim_main(char *const *args);

/* Runs a program to its end, in the working directory. `input` and `output` may be NULL. */
int shim_run(const char *const *argv, const struct buf *input, struct buf *output);

/* Appends a file, or with "-" standard input, that is text of a size that can be sent. */
int shim_read(struct buf *text, const char *path, struct error *err);

/* An agent's hook, with `before`, `after` or `turn`. It waits for a checkpoint, and never fails. */
int checkpoint_shim_main(char *const *args);
