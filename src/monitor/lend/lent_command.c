/* Runs the user's signing program or forge's tool for the agent, and answers with its output. */

#include <stdlib.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/explain/explain.h"
#include "monitor/lend/clipboard.h"
#include "monitor/lend/pulls.h"
#include "monitor/lend/signing.h"
#include "monitor/state.h"

#define MAX_RUNNING 8
#define OUTPUT_MAX (16 * MIB)
#define ERRORS_MAX (64 * KIB)

static const struct lent_handler {
	enum key_id key;
	const char *subject; /* for the log, until the words have been read; NULL for a tool */
	int (*prepare)(struct lent_command *lent, const struct project *project,
		       const struct policy *policy, const char *const *words, struct error *err);
} services[] = {
	[LENT_SIGN] = { KEY_LEND_SIGNING, "to sign a text", signing_prepare },
	[LENT_VERIFY] = { KEY_LEND_SIGNING, "to check an OpenPGP signature",
			  signing_prepare_check },
	[LENT_CLIPBOARD] = { KEY_LEND_CLIPBOARD, "to paste an image", clipboard_prepare },
	[LENT_TOOL] = { KEY_LEND_PULLS, NULL, pulls_prepare },
};

struct job {
	struct job *next;
	struct monitor *monitor;
	uint64_t id;
	enum key_id key;
	struct lent_command lent;
	struct subprocess *process;
	int output, errors;
};

char *lent_command_write(const struct lent_command *lent, const char *name, const char *text,
			 struct error *err)
{
	AUTO_FREE char *path = path_join(lent->dir, name);

	return file_replace_exact(path, BUF_OF(text), 0600, err) < 0 ? NULL : mem_take(&path);
}

int lend_find_key(const char *name, struct error *err)
{
	int key = keys_find(keys[KEY_LEND_SIGNING].section, name, err);

	if (key >= 0)
		return key;
	error_set(err, "'%.200s' cannot be lent", name);
	return error_hint(err, "the choices are: signing, pulls, registries, clipboard, browser");
}

bool lend_is_key(enum key_id key)
{
	return key >= KEY_LEND_SIGNING && key <= KEY_LEND_REGISTRIES;
}

bool lend_is_on(const struct policy *policy, enum key_id key)
{
	return settings_is(&policy->settings, key, "yes");
}

char *lend_rule(const struct policy *policy, enum key_id key)
{
	return xasprintf("[lend] %s = %s", keys[key].name, lend_is_on(policy, key) ? "yes" : "no");
}

char *lend_remedy(enum key_id key)
{
	return verdict_grant("--lend", keys[key].name,
			     key != KEY_LEND_SIGNING && key != KEY_LEND_REGISTRIES);
}

static void job_free(struct job *job)
{
	struct job **link = &job->monitor->jobs;
	struct lent_command *lent = &job->lent;

	while (*link != job)
		link = &(*link)->next;
	*link = job->next;
	subprocess_free(job->process);
	fd_close(&job->output);
	fd_close(&job->errors);
	file_remove_exact(lent->dir, IGNORE_ERROR);
	strv_release(&lent->argv);
	strv_release(&lent->env);
	buf_release(&lent->input);
	free(lent->dir);
	free(lent->result_file);
	free(lent->subject);
	free(lent->cure);
	free(lent->repository);
	free(lent->opens);
	free(job);
}

static void log_job(const struct job *job, const char *rule, const char *remedy)
{
	const struct setting *line =
		settings_last(&monitor_policy(job->monitor)->settings, job->key);
	AUTO_FREE char *text = lend_rule(monitor_policy(job->monitor), job->key);
	json_t *event = journal_event(job->monitor->config.journal, "lend");

	json_set_text(event, "operation", job->lent.subject);
	json_set_text(event, "repository", job->lent.repository);
	explain_set_verdict(event, remedy ? "deny" : "allow", rule ? rule : text,
			    line && !rule ? line->source : "built-in", remedy);
	journal_add(job->monitor->config.journal, event);
}

static void answer(struct job *job, int status, const char *output, const char *errors)
{
	link_send(&job->monitor->link,
		  MESSAGE(ANSWER_LENT_COMMAND, .id = job->id, .numbers = { (uint64_t)status },
			  TEXTS(output, errors)));
	job_free(job);
}

static void refuse(struct job *job, const struct error *err)
{
	AUTO_FREE char *problem = text_escape(err->text), *hint = text_escape(err->hint);
	AUTO_FREE char *subject = text_escape(job->lent.subject);
	AUTO_FREE char *said = xasprintf("projbox: refused %s: %s\n%s%s%s", subject, problem,
					 *hint ? "hint: " : "", hint, *hint ? "\n" : "");

	log_job(job, err->text, err->hint);
	answer(job, EXIT_PROJBOX, NULL, said);
}

/* A message holds no NUL. Of a long output, the end is kept, as that is where a log fails. */
static void read_back(struct buf *text, int fd, size_t max)
{
	off_t size = lseek(fd, 0, SEEK_END);
	size_t len = size < 0 ? 0 : (size_t)size < max ? (size_t)size : max;

	if ((off_t)len < size)
		buf_addf(text, "projbox: only the last %zu KiB follow\n", max / KIB);
	char *bytes = buf_reserve(text, len);
	ssize_t got = len ? pread(fd, bytes, len, size - (off_t)len) : 0;
	for (ssize_t i = 0; i < got; i++)
		bytes[i] = bytes[i] ? bytes[i] : '?';
	buf_resize(text, text->len + (got > 0 ? (size_t)got : 0));
}

static void on_ended(void *context, int status, const struct buf *unused)
{
	struct job *job = context;
	const struct lent_command *lent = &job->lent;
	struct journal *journal = job->monitor->config.journal;
	AUTO_BUF struct buf output = { 0 }, errors = { 0 };
	struct error err;

	(void)unused;
	read_back(&errors, job->errors, ERRORS_MAX);
	if (job->key == KEY_LEND_CLIPBOARD) {
		if (!status && clipboard_deliver(job->output, job->monitor->config.shared_dir,
						 &output, &err) < 0) {
			buf_addf(&errors, "projbox: %s\n", err.text);
			status = 1;
		}
	} else if (!lent->result_file)
		read_back(&output, job->output, OUTPUT_MAX);
	else if (!status && file_read_exact(&output, lent->result_file, MIB, &err) < 0)
		status = 1;
	if (status == SUBPROCESS_TIMED_OUT)
		buf_addf(&errors, "projbox: it did not end within %d seconds\n",
			 lent->timeout_ms / 1000);
	if (status && lent->cure) {
		AUTO_FREE char *message =
			xasprintf("signing failed, and nothing can prompt; %s", lent->cure);

		buf_addf(&errors, "projbox: %s\n", message);
		journal_note(journal, "error", message);
	}
	if (!status && lent->opens &&
	    pulls_note_opened(lent, job->monitor->config.project, buf_str(&output), &err) < 0)
		journal_error(journal, &err);
	answer(job, status < 0 ? EXIT_PROJBOX : status, buf_str(&output), buf_str(&errors));
}

/* The tool makes its own connections, so a deny or the kill switch has to stop it here. */
static int check_hosts(const struct job *job, struct error *err)
{
	const struct judge *live = job->monitor->config.judge;
	struct judge judge = { .policy = live->policy, .flag_rules = live->flag_rules };
	const struct target *targets[] = { &job->lent.remote, &job->lent.server };

	for (size_t i = 0; job->lent.repository && i < ARRAY_LEN(targets); i++) {
		struct verdict verdict = decide_host(i ? &judge : live, targets[i]);

		if (!verdict_refuses(&verdict) || (i && verdict.reason == REASON_UNLISTED))
			continue;
		struct refusal *refusal = refusal_by_verdict(&verdict, targets[i], NULL);
		error_set(err, "%s", refusal->problem);
		error_hint(err, "%s", refusal->remedy);
		refusal_free(refusal);
		return -1;
	}
	return 0;
}

static int start(struct job *job, struct error *err)
{
	struct lent_command *lent = &job->lent;
	AUTO_CLOSE int input = os_anonymous_file();
	size_t count = 0;

	for (const struct job *other = job->monitor->jobs; other; other = other->next)
		count++;
	if (count > MAX_RUNNING) {
		error_set(err, "%d such commands are running already", MAX_RUNNING);
		return error_hint(err, "try again when one has ended");
	}
	job->output = os_anonymous_file();
	job->errors = os_anonymous_file();
	if (input < 0 || job->output < 0 || job->errors < 0 ||
	    pwrite(input, buf_str(&lent->input), lent->input.len, 0) != (ssize_t)lent->input.len)
		return error_errno(err, "cannot run %s", lent->argv.items[0]);

	struct subprocess_options options = {
		&lent->argv,	  &lent->env, { input, job->output, job->errors },
		lent->timeout_ms, on_ended,   job
	};
	job->process = subprocess_start(job->monitor->config.loop, &options, err);
	return job->process ? 0 : -1;
}

/* A tool and its subcommand. Later words may be a title or a token. */
static char *first_words(const char *const *words)
{
	struct buf text = { 0 };

	for (size_t i = 0; i < 3 && words[i] && (!i || *words[i] != '-'); i++)
		buf_addf(&text, "%s%.40s", i ? " " : "", words[i]);
	return buf_detach(&text);
}

void lent_commands_request(struct monitor *monitor, const struct message *request)
{
	const struct policy *policy = monitor_policy(monitor);
	AUTO_FREE char *run_dir = path_parent(monitor->config.shared_dir);
	const struct lent_handler *service = &services[request->numbers[0]];
	struct job *job = xcalloc(1, sizeof(*job));
	struct error err = { 0 };

	*job = (struct job){ .next = monitor->jobs,
			     .monitor = monitor,
			     .id = request->id,
			     .key = service->key,
			     .lent.subject = service->subject ? xstrdup(service->subject)
							      : first_words(request->texts),
			     .lent.dir = xasprintf("%s/lent-%zu", run_dir, ++monitor->job_serial),
			     .output = -1,
			     .errors = -1 };
	strv_add_all(&job->lent.env, strv_items(&monitor->config.project->tool_env));
	monitor->jobs = job;

	/* While lending is off, no parser sees the agent's text, and nothing is written. */
	if (!lend_is_on(policy, job->key)) {
		AUTO_FREE char *remedy = lend_remedy(job->key);
		AUTO_FREE char *said = xasprintf(
			"projbox: your %s outside the sandbox; %s\n",
			job->key == KEY_LEND_CLIPBOARD ? "clipboard stays" : "login and keys stay",
			remedy);

		log_job(job, NULL, remedy);
		answer(job, LENT_REFUSED, NULL, said);
	} else if (service->prepare(&job->lent, monitor->config.project, policy, request->texts,
				    &err) < 0 ||
		   check_hosts(job, &err) < 0 || start(job, &err) < 0) {
		refuse(job, &err);
	} else {
		log_job(job, NULL, NULL);
	}
}

void lent_commands_review(struct monitor *monitor)
{
	for (struct job *job = monitor->jobs, *next; job; job = next) {
		struct error err = { .text = "it is no longer lent" };

		next = job->next;
		if (!lend_is_on(monitor_policy(monitor), job->key) || check_hosts(job, &err) < 0)
			refuse(job, &err);
	}
}

void lent_commands_cancel(struct monitor *monitor, uint64_t id)
{
	for (struct job *job = monitor->jobs, *next; job; job = next) {
		next = job->next;
		if (!id || job->id == id)
			job_free(job);
	}
}
