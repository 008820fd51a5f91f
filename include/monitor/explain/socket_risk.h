#pragma once

/*
 * If a `socket` line for this path opens a well-known service that acts outside the sandbox,
 * returns a sentence on what that gives away, which the caller frees. Otherwise NULL.
 */
char *socket_risk(const char *path);
