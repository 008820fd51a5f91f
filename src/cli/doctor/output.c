#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/output.h"
#include "base/strv.h"
#include "base/text.h"
#include "base/url.h"
#include "cli/doctor/doctor.h"

static json_t *checks;	/* NULL unless JSON is wanted */
static json_t *details; /* of the last check, or NULL if they are withheld */
static bool withholding;
static int failed, skipped;

void doctor_use_json(void)
{
	checks = json_array();
}

void doctor_say(const char *status, const char *text, const char *personal)
{
	failed += !strcmp(status, "FAIL");
	skipped += !strcmp(status, "skip");
	if (!checks) {
		output_line("%-5s %s%s%s", status, text, personal ? ": " : "",
			    personal ? personal : "");
		return;
	}
	AUTO_FREE char *lower = text_lower(xstrdup(status));
	json_t *check = json_pack("{ss ss s[]}", "status", lower, "text", text, "details");
	details = withholding ? NULL : json_object_get(check, "details");
	json_array_append_new(checks, check);
}

void doctor_detail(const char *label, const char *text)
{
	if (!checks) {
		output_line("      %s%s", label, text);
		return;
	}
	const struct passwd *account = getpwuid(getuid());
	const char *personal[][2] = { { env_value("HOME"), "~" },
				      { env_value("TMPDIR"), "$TMPDIR" },
				      { env_value("USER"), "$USER" },
				      { account ? account->pw_name : NULL, "$USER" } };
	AUTO_FREE char *line = url_redact(text);

	for (size_t i = 0; i < ARRAY_LEN(personal); i++)
		if (personal[i][0] && strlen(personal[i][0]) > 1)
			mem_replace(&line, text_replace(line, personal[i][0], personal[i][1]));
	mem_replace(&line, text_escape(line));
	json_array_append_new(details, json_sprintf("%s%s", label, line));
}

bool doctor_verdict(bool held, const char *text)
{
	doctor_say(held ? "ok" : "FAIL", text, NULL);
	return held;
}

void doctor_fail(const char *text, const struct error *err)
{
	doctor_verdict(false, text);
	doctor_detail("", err->text);
	if (*err->hint)
		doctor_detail("cure: ", err->hint);
}

void doctor_withhold_details(void)
{
	withholding = true;
}

bool doctor_conclude(void)
{
	struct utsname system = { 0 };

	if (checks) {
		uname(&system);
		AUTO_JSON json_t *report =
			json_pack("{ss s{ss ss ss sb} si si so}", "projbox", PROJBOX_VERSION,
				  "system", "name", system.sysname, "release", system.release,
				  "machine", system.machine, "root", getuid() == 0, "failed",
				  failed, "skipped", skipped, "checks", checks);
		output_json(report);
	} else if (failed) {
		printf("\n%d failed.\n", failed);
	} else if (skipped) {
		printf("\n%d could not be tried, and every other promise held.\n", skipped);
	} else {
		puts("\nEvery promise held.");
	}
	return failed > 0;
}
