#pragma once

/* Parses the INI syntax of a policy file. It accepts any line ending and a byte-order mark. */

#include "base/error.h"

struct inifile_line {
	int number;
	const char *section;
	const char *key;   /* NULL on a [section] line */
	const char *value; /* without its comment, but with any quotes */
};

typedef int inifile_visit(void *context, const struct inifile_line *line, struct error *err);

/* Visits each heading and each key. An error starts with "name:line: ". */
int inifile_parse(const char *text, size_t len, const char *name, inifile_visit *visit,
		  void *context, struct error *err);
