#include "run/editor.h"

#include <fcntl.h>
#include <unistd.h>

#include "report/findings.h"

/* An editor that has stopped reading must not hold projbox. */
#define FLUSH_TIMEOUT_MS 5000

/*
 * The agent keeps the standard error, and can open its terminal, so neither may lead to
 * the editor.
 */
static int check_streams(struct error *err)
{
	struct stat errors = { 0 }, st;

	fstat(STDERR_FILENO, &errors);
	for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++) {
		if (!isatty(fd) && (fstat(fd, &st) < 0 || S_ISCHR(st.st_mode) || !st.st_ino ||
				    st.st_ino != errors.st_ino || st.st_dev != errors.st_dev))
			continue;
		error_set(err,
			  "an ACP agent could get round the filter, since its standard %s is %s",
			  fd ? "output" : "input",
			  isatty(fd) ? "a terminal" : "also its standard error");
		return error_hint(err, "have the editor start it, with a pipe for each stream");
	}
	return 0;
}

int editor_start(struct confined *filter, const struct policy *policy, struct error *err)
{
	int input[2], output[2], result = 0;

	if (check_streams(err) < 0 ||
	    confined_start(filter, "projbox-acp", &(struct confinement){ 0 }, err) < 0)
		return -1;
	if (pipe(input) < 0 || pipe(output) < 0)
		return error_errno(err, "cannot make a pipe");
	const int ends[EDITOR_ENDS] = { [FROM_EDITOR] = STDIN_FILENO,
					[TO_EDITOR] = STDOUT_FILENO,
					[FROM_AGENT] = output[0],
					[TO_AGENT] = input[1] };
	for (int end = 0; result == 0 && end < EDITOR_ENDS; end++) {
		AUTO_STRV struct strv order = { 0 }, passed = { 0 };

		SETTINGS_EACH(line, &policy->settings, KEY_PASS)
			strv_add(&passed, line->value);
		order_add_number(&order, end);
		order_add_list(&order, &passed);
		confined_send(filter, CHECKOUT_FILTER_ACP, &order, ends[end]);
		if (end < EDITOR_ENDS - 1)
			result = confined_await(filter, -1, err);
	}
	if (result == 0 && (dup2(input[0], STDIN_FILENO) < 0 || dup2(output[1], STDOUT_FILENO) < 0))
		result = error_errno(err, "cannot make a pipe");
	for (int i = 0; i < 2; i++) {
		close(input[i]);
		close(output[i]);
	}
	return result < 0 ? -1 : 0;
}

void editor_finish(struct confined *filter, struct journal *journal)
{
	struct error err;

	if (!filter->number)
		return;
	int result = confined_await(filter, FLUSH_TIMEOUT_MS, &err);
	if (result < 0 && result != JOB_PENDING)
		findings_log(journal, NULL, "the filter for the editor failed: %s", err.text);
	STRV_EACH(refusal, &filter->answer.lists[0])
		findings_log(journal, NULL, "%s", refusal);
	STRV_EACH(advice, &filter->answer.lists[1])
		journal_note(journal, "advice", advice);
	confined_close(filter);
}
