/*
 * Gathers the facts about a push, without blocking. The worker puts the pack in a file, the user's
 * git asks the remote for its refs, and a reader then examines the pack and the history.
 */

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/explain/explain.h"
#include "monitor/lend/signing.h"
#include "monitor/state.h"
#include "policy/pushed_branches.h"
#include "verdict/secret.h"

#define MAX_REVIEWS 16
#define LISTING_TIMEOUT_MS 60000
#define LISTING_MAX (128 * MIB)
#define POLL_MS 3

static struct push_review reviews[MAX_REVIEWS];

#define REVIEW_EACH(item)                                                                          \
	for (struct push_review *item = reviews; item < reviews + MAX_REVIEWS; item++)             \
		if (item->monitor)

static void drop(struct push_review *review)
{
	subprocess_free(review->ls_remote);
	saves_process_close(&review->reader);
	fd_close(&review->pack);
	fd_close(&review->listing);
	strv_release(&review->commands);
	free(review->remote);
	free(review->shallow);
	free(review->head);
	review->monitor = NULL;
}

/* A killed reader would leave its git and its files behind, as often as the agent liked. */
void push_review_cancel(uint64_t flow)
{
	REVIEW_EACH(review) {
		if (!flow || (review->flow == flow && !review->reader.process.number))
			drop(review);
		else if (review->flow == flow)
			review->flow = 0;
	}
}

int push_review_open(struct monitor *monitor, const struct message *request, struct error *err)
{
	const struct project *project = monitor->config.project;
	AUTO_FREE char *path = path_join(project->state.dir, "pack.XXXXXX");
	struct push_review *review = reviews;

	if (!flow_find(monitor, request->id))
		return 0;
	push_review_cancel(request->id);
	while (review < reviews + MAX_REVIEWS && review->monitor)
		review++;
	if (review == reviews + MAX_REVIEWS)
		return error_set(err, "%d other pushes are being checked", MAX_REVIEWS);
	/* On the disk, since an anonymous file may be in memory. */
	int pack = mkostemp(path, O_CLOEXEC);
	if (pack < 0 || unlink(path) < 0 ||
	    !link_send(&monitor->link,
		       MESSAGE(ANSWER_PUSH_FILE, .id = request->id, .fds = { pack }))) {
		fd_close(&pack);
		return error_errno(err, "cannot make a file in %s", project->state.dir);
	}
	const struct lent *lent = policy_find_lent(monitor_policy(monitor), request->texts[0]);
	const struct sibling *sibling = lent ? project_sibling_of(project, lent->source) : NULL;
	*review = (struct push_review){ .monitor = monitor,
					.flow = request->id,
					.remote = xstrdup(request->texts[0]),
					.has_options = request->numbers[0],
					.pack = pack,
					.listing = os_anonymous_file(),
					.reader = {
						.repo = sibling ? &sibling->repo : project->work,
						.state = sibling ? &sibling->state : project->store,
						.runs_git = true } };
	strv_add_all(&review->commands, request->texts + 1);
	return 0;
}

static void finish(struct push_review *review)
{
	if (lseek(review->pack, 0, SEEK_SET) < 0)
		error_errno(&review->problem, "cannot read its pack");
	if (review->flow)
		push_conclude(review);
	drop(review);
}

static void poll_readers(uv_timer_t *timer)
{
	bool pending = false;

	REVIEW_EACH(review) {
		struct error err;

		if (!review->reader.process.number)
			continue;
		int result = saves_process_await(&review->reader, 0, &err);
		pending |= result == JOB_PENDING;
		if (result == JOB_PENDING)
			continue;
		if (result < 0)
			review->problem = err;
		else if (review->reader.process.answer.lists[PUSH_LOSSES].len !=
			 review->commands.len)
			error_set(&review->problem,
				  "its reader gave an answer that cannot be true");
		finish(review);
	}
	if (!pending)
		uv_timer_stop(timer);
}

const char *push_base(const struct strv *bases, const struct push_command *command)
{
	AUTO_FREE char *key = xasprintf("%s %s ", command->ref, command->old);

	for (size_t i = bases->len; i-- > 0;)
		if (text_after(bases->items[i], key))
			return bases->items[i] + strlen(key);
	return command->old;
}

/* Returns an object of each ref's id. The lines are "ID<tab>REF", and "ref: REF<tab>HEAD". */
static json_t *read_listing(struct push_review *review, const struct buf *text)
{
	AUTO_STRV struct strv lines = { 0 };
	json_t *tips = json_object();

	strv_split(&lines, buf_str(text), "\n");
	STRV_EACH(line, &lines) {
		const char *tab = strchr(line, '\t'), *target = text_after(line, "ref: ");

		if (tab && target && !strcmp(tab, "\tHEAD"))
			mem_replace(&review->head, xstrndup(target, (size_t)(tab - target)));
		else if (tab && !target && push_ref_is_valid(tab + 1))
			json_object_set_new_nocheck(tips, tab + 1,
						    json_stringn(line, (size_t)(tab - line)));
	}
	return tips;
}

/*
 * Adds the commands, and for each the id that someone other than a sandbox last gave its ref. git's
 * server deletes a ref whatever it holds if it does not know the old id, so that is checked here.
 */
static int add_commands(struct strv *fields, struct push_review *review, json_t *tips)
{
	AUTO_STRV struct strv bases = { 0 };
	struct push_command command;

	branches_read(&bases, &review->monitor->config.project->state, BRANCHES_BASES,
		      review->remote, IGNORE_ERROR);
	order_add_list(fields, &review->commands);
	order_add_number(fields, (int64_t)review->commands.len);
	STRV_EACH(text, &review->commands) {
		push_read_command(&command, text);
		if (command.action == PUSH_DELETE && !json_object_get(tips, command.ref)) {
			error_set(&review->problem, "the remote has no %.200s", command.ref);
			return error_hint(
				&review->problem,
				"leave it out; 'git fetch --all --prune' forgets it here");
		}
		if (strcmp(json_text(tips, command.ref),
			   command.action == PUSH_CREATE ? "" : command.old) != 0) {
			error_set(&review->problem, "%.200s is not where the push expects it",
				  command.ref);
			return error_hint(&review->problem, "run git fetch --all, and push again");
		}
		order_add(fields, push_base(&bases, &command));
		json_object_del(tips, command.ref);
	}
	return 0;
}

/*
 * Adds the other branches and tags. A commit that a fixed one has is not lost. Those that a sandbox
 * can move do not count as fixed, or two pushes could each rely on the other's branch.
 */
static void add_tips(struct strv *fields, const struct push_review *review, json_t *tips)
{
	const struct project *project = review->monitor->config.project;
	AUTO_STRV struct strv fixed = { 0 }, others = { 0 }, tried = { 0 };

	branches_read(&tried, &project->state, BRANCHES_TRIED, review->remote, IGNORE_ERROR);
	branches_read(&tried, &project->state, BRANCHES_CREATED, review->remote, IGNORE_ERROR);
	JSON_MEMBERS_EACH(ref, id, tips) {
		if (!text_after(ref, "refs/heads/") && !text_after(ref, "refs/tags/"))
			continue;
		enum branch_kind kind =
			branches_kind(review->reader.repo, &tried, review->head, ref);
		const struct policy *policy = monitor_policy(review->monitor);
		AUTO(push_verdict_release)
		struct push_verdict update = push_decide(policy, PUSH_UPDATE, ref, kind);
		AUTO(push_verdict_release)
		struct push_verdict delete = push_decide(policy, PUSH_DELETE, ref, kind);
		bool is_fixed = kind == BRANCH_DEFAULT ||
				(kind == BRANCH_OTHERS && !update.allowed && !delete.allowed);

		strv_add(is_fixed ? &fixed : &others, json_string_value(id));
	}
	order_add_list(fields, &fixed);
	order_add_list(fields, &others);
}

static int start_reader(struct push_review *review, const struct buf *listing)
{
	struct monitor *monitor = review->monitor;
	const struct project *project = monitor->config.project;
	AUTO_STRV struct strv fields = { 0 }, sent = { 0 }, secrets = { 0 };
	const struct lent *lent = policy_find_lent(monitor_policy(monitor), review->remote);
	AUTO_JSON json_t *tips = read_listing(review, listing);

	if (add_commands(&fields, review, tips) < 0)
		return -1;
	add_tips(&fields, review, tips);
	branches_read(&sent, &project->state, BRANCHES_SENT, "", IGNORE_ERROR);
	order_add_list(&fields, &sent);
	for (size_t i = 0; i < monitor->secrets.len; i++) {
		const struct secret *secret = &monitor->secrets.items[i];

		if (secret->is_placeholder)
			continue;
		strv_take(&secrets, secret_fingerprint(secret->value));
		order_add(&secrets, secret->name);
		order_add(&secrets, secret->file);
	}
	order_add_list(&fields, &secrets);
	order_add(&fields, signing_email(project));
	order_add(&fields, review->shallow);
	order_add(&fields, lent ? text_after(lent->source, "remote ") : NULL);
	uv_timer_start(&monitor->review_poll, poll_readers, POLL_MS, POLL_MS);
	return saves_process_start(&review->reader, CHECKOUT_EXAMINE_PUSH, &fields, review->pack,
				   &review->problem);
}

static void on_listed(void *context, int status, const struct buf *output)
{
	struct push_review *review = context;
	AUTO_FREE char *word = text_shell_word(review->remote);
	AUTO_BUF struct buf listing = { 0 };

	(void)output;
	subprocess_free(review->ls_remote);
	review->ls_remote = NULL;
	if (status || lseek(review->listing, 0, SEEK_SET) < 0 ||
	    file_read_opened(&listing, review->listing, "the refs", LISTING_MAX, IGNORE_ERROR) <
		    0) {
		error_set(&review->problem, "your git could not list the remote's branches");
		error_hint(&review->problem,
			   "outside the sandbox, this must work without a prompt: git -C / "
			   "ls-remote %s",
			   word);
	}
	if (*review->problem.text || start_reader(review, &listing) < 0)
		finish(review);
}

/* git makes its own connection, so a deny or the kill switch has to stop it here. */
static int admit_listing(const struct monitor *monitor, const struct lent *lent, struct error *err)
{
	struct verdict verdict = decide_host(monitor->config.judge, &lent->target);
	AUTO_FREE char *remedy = verdict_remedy(&verdict, &lent->target, NULL);
	json_t *event = journal_event(monitor->config.journal, "lend");

	json_set_text(event, "operation", "git ls-remote");
	json_set_text(event, "repository", lent->name);
	explain_set_verdict(event, *remedy ? "deny" : "allow", verdict.rule, verdict.source,
			    *remedy ? remedy : NULL);
	journal_add(monitor->config.journal, event);
	if (!verdict_refuses(&verdict))
		return 0;
	error_set(err, "its host is refused by '%s' (%s)", verdict.rule, verdict.source);
	return error_hint(err, "%s", remedy);
}

/* receive-pack does not say which branch is the default. No text from the sandbox gets here. */
static int list_remote(struct push_review *review, struct error *err)
{
	const struct project *project = review->monitor->config.project;
	const struct lent *lent = policy_find_lent(monitor_policy(review->monitor), review->remote);
	const char *args[] = { "ls-remote", "--symref", "--", review->remote, NULL };
	AUTO_STRV struct strv env = { 0 };
	AUTO_GITCONFIG struct gitconfig settings = { 0 };
	struct subprocess_options options = { .env = &env,
					      { SUBPROCESS_NULL, review->listing, SUBPROCESS_NULL },
					      LISTING_TIMEOUT_MS,
					      on_listed,
					      review };

	if (!lent)
		return error_set(err, "the repository is no longer lent");
	if (admit_listing(review->monitor, lent, err) < 0)
		return -1;
	/* The URL has been rewritten once. Of the rules that match it, git takes the longest. */
	AUTO_FREE char *unchanged = xasprintf("url.%s.insteadof", review->remote);
	gitconfig_add(&settings, unchanged, review->remote);
	/* It trusts the roots that the proxy does, unless the user's config names others. */
	AUTO_FREE char *roots = path_join(review->monitor->config.shared_dir, TRUST_BUNDLE);
	gitconfig_add(&settings, "http.sslcainfo", roots);
	/* From "/", git matches no includeIf. */
	GITCONFIG_EACH(entry, &project->repo.config)
		if (!entry->local && text_after(entry->key, "http.") &&
		    !text_ends(entry->key, ".extraheader"))
			gitconfig_add(&settings, entry->key, entry->value);
	/* Version 0 takes one request, so the credential follows no redirect to another host. */
	gitconfig_add(&settings, "protocol.version", "0");
	gitconfig_add(&settings, "credential.helper", "");
	AUTO_FREE char *credential = credential_current(review->monitor, lent);
	AUTO_FREE char *header = credential ? xasprintf("Authorization: %s", credential) : NULL;
	if (header)
		gitconfig_add(&settings, "http.extraheader", header);
	strv_add_all(&env, strv_items(&project->tool_env));
	ssh_set_for_git(&env, project);
	review->ls_remote = credential_start_git(review->monitor, args, &settings, options, err);
	return review->ls_remote ? 0 : -1;
}

void push_review_begin(struct monitor *monitor, const struct message *request)
{
	(void)monitor;
	REVIEW_EACH(review) {
		if (review->flow != request->id || review->shallow)
			continue;
		review->shallow = xstrdup(request->texts[0]);
		if (list_remote(review, &review->problem) < 0)
			finish(review);
	}
}
