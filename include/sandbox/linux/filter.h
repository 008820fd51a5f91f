#pragma once

/* Builds and loads a seccomp filter. After a step fails the rest do nothing, and loading fails. */

#include <seccomp.h>
#include <stddef.h>

/* Conditions on an argument. The kernel reads an int, whatever the register's upper half holds. */
#define MASKED(argument, mask, value)                                                              \
	{                                                                                          \
		argument, SCMP_CMP_MASKED_EQ, mask, value                                          \
	}
#define INT_IS(argument, value) MASKED(argument, UINT32_MAX, value)

struct call_rule {
	uint32_t action;
	int call;
	unsigned count;
	struct scmp_arg_cmp when[2];
};

struct filter {
	scmp_filter_ctx context;
	int result; /* 0, or the negated errno of the first failure */
};

/* `otherwise` is the action for a call that no rule matches. */
struct filter filter_new(uint32_t otherwise);
void filter_add(struct filter *filter, const struct call_rule *rules, size_t count);
void filter_allow(struct filter *filter, int call);

/* Loads it into this process, and frees it. Returns -1 with errno set. */
int filter_load(struct filter *filter);
