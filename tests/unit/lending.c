#include "support.h"

#include <stdlib.h>

#include "base/path.h"
#include "lending.h"

void lending_use_policy(struct lending *lending, const char *text)
{
	policy_free(lending->policy);
	lending->judge.policy = lending->policy = policy_from_text(text);
}

void lending_lend(struct lending *lending, const char *url, bool may_push)
{
	struct lent *lent = ARRAY_PUSH(lending->policy->lent, lending->policy->lent_count);
	struct error err;

	assert_true(remote_parse(&lent->url, url));
	assert_int_equal(target_set(&lent->target, lent->url.host, strlen(lent->url.host),
				    lent->url.port, &err),
			 0);
	lent->name = url_redact(url);
	lent->source = xstrdup("test");
	lent->may_push = may_push;
}

int lending_setup(void **state)
{
	struct lending *lending = *state = xcalloc(1, sizeof(*lending));
	AUTO_FREE char *pattern =
		path_join(env_value("TMPDIR") ? env_value("TMPDIR") : "/tmp", "lending.XXXXXX");
	struct project *project = &lending->project;
	struct error err;

	assert_non_null(mkdtemp(pattern));
	project->repo.root = project->repo.cwd = project->repo.home = project->state.root =
		project->state.dir = lending->dir = path_real(pattern);
	project->repo.branch = "refs/heads/work";
	AUTO_FREE char *logs = path_join(lending->dir, "logs");
	assert_int_equal(journal_open(&lending->journal, logs, "test", &err), 0);
	lending->config = (struct proxy_config){ .project = project,
						 .judge = &lending->judge,
						 .journal = &lending->journal };
	lending_use_policy(lending, "");
	return 0;
}

int lending_teardown(void **state)
{
	struct lending *lending = *state;
	struct error err;

	journal_close(&lending->journal);
	int result = file_remove_exact(lending->dir, &err);
	policy_free(lending->policy);
	free(lending->dir);
	free(lending);
	return result;
}
