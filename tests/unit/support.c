#include "support.h"

#include "policy/config/parse.h"

unsigned random_below(uint64_t *state, unsigned limit)
{
	*state ^= *state << 13;
	*state ^= *state >> 7;
	*state ^= *state << 17;
	return (unsigned)(*state >> 16) % limit;
}

void random_mutate(uint64_t *state, struct buf *text)
{
	static const char telling[] = "\0\r\n\t \"'#;:,=[]*./%-0\\\xff";

	for (unsigned edits = 1 + random_below(state, 4); edits--;) {
		size_t at = random_below(state, (unsigned)text->len + 1);
		unsigned char byte =
			random_below(state, 2)
				? (unsigned char)telling[random_below(state, sizeof(telling) - 1)]
				: (unsigned char)random_below(state, 256);
		size_t removed = at < text->len ? random_below(state, 2) : 0;
		struct buf edited = { 0 };

		buf_add(&edited, buf_str(text), at);
		buf_add(&edited, &byte, random_below(state, 3) != 0);
		buf_add(&edited, buf_str(text) + at + removed, text->len - at - removed);
		buf_release(text);
		*text = edited;
	}
}

struct policy *policy_from_text(const char *text)
{
	struct policy *policy = xcalloc(1, sizeof(*policy));
	struct error err;

	if (parse_policy(&policy->settings, text, strlen(text), "test.ini", LAYER_USER, &err) < 0 ||
	    policy_index(policy, &err) < 0)
		fail_msg("%s", err.text);
	return policy;
}

struct target target_from_text(const char *text)
{
	struct target target;
	struct error err;

	if (target_parse(&target, text, 443, &err) < 0)
		fail_msg("%s", err.text);
	return target;
}
