#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

/* Formats the calling function's arguments into an array. */
#define FORMAT_INTO(array, format)                                                                 \
	do {                                                                                       \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		vsnprintf(array, sizeof(array), format, args);                                     \
		va_end(args);                                                                      \
	} while (0)

int error_set(struct error *err, const char *format, ...)
{
	struct error fresh = { 0 };

	FORMAT_INTO(fresh.text, format);
	*err = fresh;
	return -1;
}

int error_errno(struct error *err, const char *format, ...)
{
	int code = errno;
	char text[sizeof(err->text) - 100];

	FORMAT_INTO(text, format);
	error_set(err, "%s: %s", text, strerror(code));
	err->code = code;
	return -1;
}

int error_hint(struct error *err, const char *format, ...)
{
	FORMAT_INTO(err->hint, format);
	return -1;
}

int error_at(struct error *err, const char *place)
{
	AUTO_FREE char *text = xasprintf("%s: %s", place, err->text);

	snprintf(err->text, sizeof(err->text), "%s", text);
	return -1;
}

int error_print(const struct error *err)
{
	notice("%s", err->text);
	if (*err->hint)
		notice("hint: %s", err->hint);
	return EXIT_PROJBOX;
}

static void (*redirected)(const char *text);

void notice_redirect(void (*send)(const char *text))
{
	redirected = send;
}

void notice(const char *format, ...)
{
	va_list args;

	/* This must not truncate: the user approves policy lines by what it prints. */
	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);
	AUTO_FREE char *safe = text_escape(text);
	if (redirected)
		redirected(text);
	else
		fprintf(stderr, "projbox: %s\n", safe);
}
