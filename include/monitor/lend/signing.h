#pragma once

/* [lend] signing. The agent gives the text alone: the key and the program are the user's choice. */

#include "monitor/lend/lend.h"

/* "openpgp", "ssh" or "x509", as the user's git would sign. */
const char *signing_format(const struct project *project);

/* user.signingKey, or NULL. */
const char *signing_key(const struct project *project);

/* The address under which the user commits, or NULL. The agent cannot change it. */
const char *signing_email(const struct project *project);

/* What git asks to have signed: a commit or a tag, as gitformat-signature(5) describes. */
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

/* `words` is the payload. */
int signing_prepare(struct lent_command *lent, const struct project *project,
		    const struct policy *policy, const char *const *words, struct error *err);

/* `words` are an OpenPGP signature and its payload. The user's keyring is hidden inside. */
int signing_prepare_check(struct lent_command *lent, const struct project *project,
			  const struct policy *policy, const char *const *words, struct error *err);
