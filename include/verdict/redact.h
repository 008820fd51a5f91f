#pragma once

/* Copies a settings file without its secrets. */

#include "base/document.h"

/* The secrets that stay. A zeroed one keeps none. */
struct redact_options {
	struct strv variables; /* NAME=ANYTHING: a value that only names one of these */
	struct strv spared;    /* selectors for document_selects(); "*" keeps every login */
};

#define AUTO_REDACT_OPTIONS AUTO(redact_options_release)
void redact_options_release(struct redact_options *options);

/*
 * Appends the document's text without its secrets, the comments that may hold one, and its proxy
 * settings, which would bypass the run's proxy. All else stays byte for byte. A secret is known by
 * its name, by its shape, or as a URL's login. `withheld`, unless NULL, gets the names of those
 * that went.
 */
int redact_document(struct buf *out, const struct document *document,
		    const struct redact_options *options, struct strv *withheld, struct error *err);

/* The same for a text, whose syntax `name` tells. If it cannot be parsed, nothing is appended. */
int redact_text(struct buf *out, const char *name, const struct buf *text,
		const struct redact_options *options, struct strv *withheld, struct error *err);

/* Whether a setting's name says that it is a secret, or names a file that holds one. */
bool redact_is_secret_name(const char *name);

/* Overwrites each token of a known shape in a transcript, and leaves any JSON round it valid. */
void redact_mask_tokens(struct buf *text);
