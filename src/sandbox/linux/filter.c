#include "sandbox/linux/filter.h"

#include <errno.h>

struct filter filter_new(uint32_t otherwise)
{
	scmp_filter_ctx context = seccomp_init(otherwise);

	/* The kernel runs a new filter for every call's number, which a list makes slow. */
	if (context && otherwise != SCMP_ACT_ALLOW)
		seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, 2);
	return (struct filter){ context, context ? 0 : -ENOMEM };
}

void filter_add(struct filter *filter, const struct call_rule *rules, size_t count)
{
	for (const struct call_rule *rule = rules; !filter->result && rule < rules + count; rule++)
		filter->result = seccomp_rule_add_array(filter->context, rule->action, rule->call,
							rule->count, rule->when);
}

void filter_allow(struct filter *filter, int call)
{
	filter_add(filter, &(struct call_rule){ .action = SCMP_ACT_ALLOW, .call = call }, 1);
}

int filter_load(struct filter *filter)
{
	int result = filter->result ? filter->result : seccomp_load(filter->context);

	seccomp_release(filter->context);
	errno = -result;
	return result ? -1 : 0;
}
