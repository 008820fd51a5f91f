#pragma once

/* What git asks to have signed: a commit or a tag, as gitformat-signature(5) describes. */

#include "base/error.h"

struct payload {
	bool is_tag;
	char *signer;  /* "NAME <EMAIL>" of the committer or the tagger */
	char *summary; /* a tag's name, or the first line of a commit's message */
	char *target;  /* the id of a tag's object, or of a commit's tree */
};

#define AUTO_PAYLOAD AUTO(payload_release)

/* Fails for any other text. Release payload whatever the result. */
int payload_parse(struct payload *payload, const char *text, struct error *err);
void payload_release(struct payload *payload);
