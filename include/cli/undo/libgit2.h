#pragma once

#include "base/error.h"

/*
 * Initialises libgit2, once. To save time it keeps libgit2 from loading the system's CA bundle, so
 * do not use libgit2 for HTTPS; its network code is not otherwise disabled. The first call briefly
 * changes SSL_CERT_FILE, so no other thread may be using the environment.
 */
int libgit2_start(struct error *err);

/* The message of libgit2's last failure. */
const char *libgit2_problem(void);
