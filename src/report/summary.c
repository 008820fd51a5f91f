#include "report/summary.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

#define SUMMARY_FORMAT 1

int summary_open(struct summary_file *file, const char *path, struct error *err)
{
	AUTO_FREE char *cwd = getcwd(NULL, 0);
	AUTO_FREE char *whole = path_join(cwd ? cwd : "/", path);
	AUTO_FREE char *parent = path_parent(whole), *dir = path_real(parent);
	struct stat st;

	/* Elsewhere a link or a pipe may be an earlier run's, and is replaced. */
	if (path_below(parent, "/dev") && !path_below(parent, "/dev/shm")) {
		file->stream = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
		return file->stream < 0 ? error_errno(err, "--report cannot write %s", path) : 0;
	}
	if (access(dir, W_OK) < 0)
		return error_errno(err, "--report cannot write in %s", dir);
	file->path = path_join(dir, path_base(whole));
	if (lstat(file->path, &st) == 0 && S_ISDIR(st.st_mode))
		return error_set(err, "--report takes a file, and %s is a directory", path);
	return 0;
}

static json_t *describe_refusals(struct report *report)
{
	static const char *const members[] = { "event", "host",	  "port",   "path", "ref",
					       "rule",	"source", "remedy", "count" };
	json_t *list = json_array();

	refusals_review(&report->refusals);
	JSON_MEMBERS_EACH(subject, event, report->refusals.entries) {
		json_t *entry = json_pack("{sb}", "background",
					  refusal_is_background(report->project->agent, event));

		json_set_text(entry, "subject", subject);
		for (size_t i = 0; i < ARRAY_LEN(members); i++)
			json_object_set(entry, members[i], json_object_get(event, members[i]));
		json_array_append_new(list, entry);
	}
	return list;
}

static json_t *make(struct report *report, const struct policy *policy)
{
	json_t *summary = json_pack("{si so sI so so s[]}", "format", SUMMARY_FORMAT, "refusals",
				    describe_refusals(report), "unlisted_refusals",
				    (json_int_t)report->refusals.uncounted, "findings",
				    json_from_strv(&report->findings), "advice",
				    json_from_strv(&report->advice), "unapproved");

	json_set_text(summary, "run", report->journal ? report->journal->run_id : NULL);
	if (policy) {
		SETTINGS_EACH(line, &policy->waiting.added, KEY_ANY)
			events_add_rule(json_object_get(summary, "unapproved"), line);
		SETTINGS_EACH(line, &policy->waiting.removed, KEY_ANY)
			events_add_rule(json_object_get(summary, "unapproved"), line);
	}
	return summary;
}

static bool objects(const json_t *summary)
{
	size_t refusals = (size_t)json_int(summary, "unlisted_refusals");
	size_t findings = json_array_size(json_object_get(summary, "findings"));
	size_t unapproved = json_array_size(json_object_get(summary, "unapproved"));

	JSON_EACH(refusal, json_object_get(summary, "refusals"))
		refusals += !json_is_true(json_object_get(refusal, "background"));
	if (refusals || findings || unapproved)
		notice("--strict fails this run: %zu refused, %zu reported, %zu unapproved",
		       refusals, findings, unapproved);
	return refusals || findings || unapproved;
}

static int write_to(const struct summary_file *file, const json_t *summary, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };

	json_add_line(&text, summary, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	if (file->stream > 0 && fd_write_all(file->stream, text.data, text.len) < 0)
		return error_errno(err, "--report cannot write its file");
	return file->path ? file_replace_exact(file->path, &text, 0644, err) : 0;
}

int summary_conclude(const struct summary_file *file, struct report *report,
		     const struct policy *policy, struct run_end end)
{
	AUTO_JSON json_t *summary = make(report, policy);
	struct error err = { 0 };

	if (!end.status && end.is_strict && objects(summary))
		end.status = EXIT_PROJBOX;
	json_object_set_new(summary, "status", json_integer(end.status));
	json_object_set(summary, "clone", end.clone);
	json_set_text(summary, "error", end.failure);
	return write_to(file, summary, &err) < 0 ? error_print(&err) : end.status;
}

void summary_remove_stale(char *const *args)
{
	struct stat st;

	for (; *args && strcmp(*args, "--") != 0; args++) {
		const char *path =
			strcmp(*args, "--report") ? text_after(*args, "--report=") : args[1];

		if (!path || lstat(path, &st) < 0 || !S_ISREG(st.st_mode))
			continue;
		AUTO_JSON json_t *old = json_load_file(path, 0, NULL);
		if (json_object_get(old, "unlisted_refusals"))
			unlink(path);
	}
}
