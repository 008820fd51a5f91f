#pragma once

/* The files of templates/ and hooks/ that are compiled into the program. */
struct embedded {
	const char *name; /* from the top of the source tree */
	const char *text;
};

/* Ends with a row whose name is NULL. */
extern const struct embedded embedded_files[];

/* Returns a file's text. Asking for one that was not embedded is a bug, and aborts. */
const char *embedded_text(const char *name);
