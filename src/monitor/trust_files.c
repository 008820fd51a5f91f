/* The files from which programs inside learn whom to trust: the user's roots, and the run's CA. */

#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "monitor/ca_bundle.h"
#include "monitor/state.h"

static bool is_https(const struct lent *lent)
{
	return !strcmp(lent->url.scheme, "https");
}

enum audience trust_files_audience(const struct policy *policy)
{
	if (request_rules_inspect_any(&policy->requests))
		return AUDIENCE_ALL;
	/* On a local port, git cannot be told from any other client. */
	for (size_t i = 0; i < policy->lent_count; i++)
		if (is_https(&policy->lent[i]) && target_is_localhost(&policy->lent[i].target))
			return AUDIENCE_ALL;
	return policy->lent_count ? AUDIENCE_GIT : AUDIENCE_NONE;
}

/*
 * Making a key takes milliseconds, and most runs have a remote. git reads its bundle only after
 * the proxy has answered its CONNECT, so for git the CA can wait until then. git-lfs reads it
 * first, unless ssh has to tell it the server.
 */
bool trust_files_need_authority(const struct monitor *monitor)
{
	const struct policy *policy = monitor_policy(monitor);
	const struct repo *repo = &monitor->config.project->repo;
	AUTO_FREE char *objects = path_join(repo->common_dir, "lfs");

	for (size_t i = 0; i < policy->lent_count; i++)
		if (is_https(&policy->lent[i]) &&
		    (file_exists(objects) || gitconfig_get(&repo->config, "filter.lfs.clean")))
			return true;
	return monitor->audience == AUDIENCE_ALL;
}

int trust_files_write(const struct monitor *monitor, const char *authority_pem, struct error *err)
{
	AUTO_FREE char *bundle = path_join(monitor->config.shared_dir, TRUST_BUNDLE);
	AUTO_FREE char *store = path_join(monitor->config.shared_dir, TRUST_JVM_STORE);
	AUTO_STRV struct strv files = { 0 };
	AUTO_STRV struct strv roots = { 0 };
	AUTO_BUF struct buf pem = { 0 }, jks = { 0 };

	/* Until there is a CA to add, most users' bundle is just the system's file. */
	roots_list_files(&files, monitor->config.project);
	if (!authority_pem && files.len == 1 && path_below(files.items[0], "/etc") &&
	    symlink(files.items[0], bundle) == 0)
		return 0;

	roots_read(&roots, monitor->config.project);
	if (authority_pem)
		roots_parse(&roots, authority_pem);
	roots_format_pem(&pem, &roots);
	if (file_replace_exact(bundle, &pem, 0644, err) < 0)
		return -1;
	if (monitor->audience != AUDIENCE_ALL)
		return 0;
	roots_format_jks(&jks, &roots);
	return file_replace_exact(store, &jks, 0644, err);
}
