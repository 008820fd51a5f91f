#pragma once

/* The stand-in addresses that names get inside the sandbox. They lie in 28.113.0.0/16. */

#include <stdint.h>

#include "base/mem.h"

#define STAND_INS_MAX 4096
/* How long a client may keep an address. */
#define STAND_IN_TTL_S 30

/* A zeroed table is empty. */
struct stand_ins {
	struct stand_in *items;
	size_t len;
};

/*
 * The name's address. A full table forgets the name that has gone unused for longest, unless a
 * client may still hold its address; then this returns 0.
 */
uint32_t stand_ins_assign(struct stand_ins *table, const char *name, uint64_t now_ms);

bool stand_ins_cover(uint32_t address);

/* The name that has this address, or NULL. */
const char *stand_ins_name(struct stand_ins *table, uint32_t address, uint64_t now_ms);
