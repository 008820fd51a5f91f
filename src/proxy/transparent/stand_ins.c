#include "proxy/transparent/stand_ins.h"

#include <stdio.h>
#include <string.h>

#include "verdict/host.h"

/* No host of 28/8 is on the internet, yet SSRF filters, which refuse private ranges, pass it. */
#define NETWORK 0x1c710000U
#define HOST_BITS 0xffffU

struct stand_in {
	char name[HOST_MAX + 1];
	uint32_t address;
	uint64_t used_ms;
};

/* A slot's successive names get different addresses, so a stale one leads nowhere. */
uint32_t stand_ins_assign(struct stand_ins *table, const char *name, uint64_t now_ms)
{
	struct stand_in *slot = table->items;

	for (size_t i = 0; i < table->len; i++) {
		struct stand_in *item = &table->items[i];

		if (!strcmp(item->name, name)) {
			item->used_ms = now_ms;
			return item->address;
		}
		if (item->used_ms < slot->used_ms)
			slot = item;
	}
	if (table->len < STAND_INS_MAX) {
		slot = ARRAY_PUSH(table->items, table->len);
		*slot = (struct stand_in){ .address = (uint32_t)table->len };
	} else if (now_ms - slot->used_ms > STAND_IN_TTL_S * UINT64_C(1000)) {
		slot->address += STAND_INS_MAX;
	} else {
		return 0;
	}
	snprintf(slot->name, sizeof(slot->name), "%s", name);
	slot->used_ms = now_ms;
	return slot->address = NETWORK | (slot->address & HOST_BITS);
}

bool stand_ins_cover(uint32_t address)
{
	return (address & ~HOST_BITS) == NETWORK;
}

const char *stand_ins_name(struct stand_ins *table, uint32_t address, uint64_t now_ms)
{
	size_t slot = (address - 1) % STAND_INS_MAX;

	if (slot >= table->len || table->items[slot].address != address)
		return NULL;
	table->items[slot].used_ms = now_ms;
	return table->items[slot].name;
}
