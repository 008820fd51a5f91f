#include "tables.h"

#include "base/text.h"
#include "checkout/git/risk.h"
#include "repo/remote.h"

static struct error err;

static int parse(struct gitconfig *config, const char *text)
{
	AUTO_BUF struct buf bytes = { 0 };

	buf_adds(&bytes, text);
	return gitconfig_parse(config, &bytes, &err);
}

static void entries_come_in_order_and_includes_are_only_listed(void **state)
{
	AUTO_GITCONFIG struct gitconfig config = { 0 };
	AUTO_BUF struct buf text = { 0 };

	(void)state;
	assert_int_equal(
		parse(&config,
		      "[Core]\n\tBare\n[remote \"A.b\"]\nurl = 1 # c\n[Include]\npath = /dev/zero\n"
		      "[remote \"A.b\"]\nurl = \"2 \\\"\"\\\n3\n"),
		0);
	GITCONFIG_EACH(entry, &config)
		buf_addf(&text, "%s=%s|", entry->key, entry->value);
	assert_string_equal(
		buf_str(&text),
		"core.bare=true|remote.A.b.url=1|include.path=/dev/zero|remote.A.b.url=2 \"3|");
	check_made("subsection", gitconfig_subsection("remote.A.b.url", "remote", "url"), "A.b");
	check_made("none", gitconfig_subsection("remote.url", "remote", "url"), NULL);
	check_made("longer", gitconfig_subsection("remotes.a.url", "remote", "url"), NULL);
	assert_int_equal(parse(&config, "[core]\n\n[broken\n"), -1);
	assert_contains(err.text, "line 3");
}

static void formatted_config_reads_back_the_same(void **state)
{
	static const char *const pieces[] = { "a", " ", "\"", "\\",	   "#",	 ";",
					      "]", ".", "\t", "[include]", "\n", NULL };
	uint64_t seed = 11;

	(void)state;
	for (int i = 0; i < 500; i++) {
		AUTO_GITCONFIG struct gitconfig before = { 0 };
		AUTO_GITCONFIG struct gitconfig after = { 0 };
		AUTO_BUF struct buf text = { 0 };
		AUTO_FREE char *name = random_text(&seed, pieces, 3);
		AUTO_FREE char *value = random_text(&seed, pieces, 6);
		AUTO_FREE char *key =
			xasprintf("branch.x%s.merge", strpbrk(name, "\n[") ? "" : name);

		gitconfig_add(&before, key, value);
		gitconfig_format(&text, &before);
		check_number(text.data, gitconfig_parse(&after, &text, &err), 0);
		check_made(text.data, xstrdup(gitconfig_get(&after, key)), value);
	}
}

static char *remote_parts(const char *text)
{
	AUTO_URL struct url url = { 0 };

	if (!remote_parse(&url, text))
		return NULL;
	return xasprintf("%s %s %s %d %s", url.scheme, url.user ? url.user : "-", url.host,
			 url.port, url.path);
}

static void remotes_parse_as_git_reads_them(void **state)
{
	static const char *const cases[][2] = {
		{ "git@a.test:t/r.git", "ssh git a.test 22 t/r.git" },
		{ "work:/srv/r", "ssh - work 22 /srv/r" },
		{ "a.test:22/r", "ssh - a.test 22 22/r" },
		{ "git@[2001:db8::1]:r", "ssh git 2001:db8::1 22 r" },
		{ "[git@a.test:2222]:r", "ssh git a.test 2222 r" },
		{ "git+ssh://git@a.test:2222/~u/r%20x", "ssh git a.test 2222 ~u/r x" },
		{ "https://a.test/r", "https - a.test 443 /r" },
		{ "git://a.test/r", "git - a.test 9418 /r" },
		{ "/srv/r", NULL },
		{ "../a:b", NULL },
		{ "file:///srv/r", NULL },
		{ "r", NULL },
		{ "ext::sh -c x", NULL },
		{ "helper::https://a.test/r", NULL },
	};

	(void)state;
	EACH(row, cases)
		check_made((*row)[0], remote_parts((*row)[0]), (*row)[1]);
}

static void submodule_urls_are_relative_to_the_remote(void **state)
{
	static const char *const cases[][3] = {
		{ "https://a.test/t/r.git", "../s.git", "https://a.test/t/s.git" },
		{ "https://a.test/t/r/", "./../../u/s", "https://a.test/u/s" },
		{ "https://a.test/t/r", "./s", "https://a.test/t/r/s" },
		{ "git@a.test:r.git", "../s.git", "git@a.test:s.git" },
		{ "git@a.test:t/r", "https://b.test/s", "https://b.test/s" },
	};

	(void)state;
	EACH(row, cases)
		check_made((*row)[1], remote_join((*row)[0], (*row)[1]), (*row)[2]);
}

static void the_longest_rewrite_wins_and_a_pushurl_stops_push_rewrites(void **state)
{
	AUTO_GITCONFIG struct gitconfig config = { 0 };
	AUTO(remotes_release) struct remotes remotes = { 0 };
	AUTO_BUF struct buf text = { 0 };

	(void)state;
	assert_int_equal(
		parse(&config,
		      "[url \"long/\"]\ninsteadOf = x:t/\n[url \"short/\"]\ninsteadOf = x:\n"
		      "[url \"push/\"]\npushInsteadOf = x:\n[remote \"a\"]\nurl = x:t/r\nurl = "
		      "other\n"
		      "[remote \"b\"]\nurl = x:r\npushurl = x:p\n"),
		0);
	remotes_resolve(&remotes, &config, &config);
	for (size_t i = 0; i < remotes.len; i++)
		buf_addf(&text, "%s=%s ", remotes.items[i].name, remotes.items[i].url);
	assert_string_equal(buf_str(&text), "a=long/r a=push/t/r b=short/r b=short/p ");
}

static void config_that_runs_commands_is_told_from_ordinary_config(void **state)
{
	static const struct {
		char *key, *value;
		bool risky;
	} cases[] = {
		{ "core.fsmonitor", "./x", true },
		{ "core.fsmonitor", "true", false },
		{ "svn.authorsprog", "./x", true },
		{ "core.fsmonitor", "false", false },
		{ "core.hookspath", "h", true },
		{ "core.hookspath", "off", true },
		{ "core.editor", "no", true },
		{ "core.sshcommand", "x", true },
		{ "core.pager", "x", true },
		{ "alias.a", "b", true },
		{ "filter.f.clean", "x", true },
		{ "diff.d.textconv", "x", true },
		{ "merge.m.driver", "x", true },
		{ "include.path", "x", true },
		{ "hook.h.event", "pre-commit", true },
		{ "submodule.s.update", "!x", true },
		{ "submodule.s.update", "rebase", false },
		{ "remote.o.uploadpack", "x", true },
		{ "remote.o.url", "ext::x", true },
		{ "remote.pushdefault", "helper::x", true },
		{ "remote.pushdefault", "origin", false },
		{ "branch.b.mergeoptions", "-s x", true },
		{ "remote.o.url", "ssh://[::1]/r", false },
		{ "remote.o.url", "git@a.test:r", false },
		{ "branch.b.remote", "origin", false },
		{ "core.filemode", "true", false },
		{ "core.worktree", "../..", false },
		{ "user.name", "A", false },
	};

	(void)state;
	EACH(row, cases)
		check_number(
			row->key,
			risk_runs_command(&(struct gitconfig_entry){ row->key, row->value, true }),
			row->risky);
}

static void only_config_as_git_writes_it_is_plain(void **state)
{
	static const struct {
		const char *text;
		bool plain;
	} cases[] = {
		{ "[core]\n\tbare = false\n[remote \"o\"]\n", true },
		{ "[core] bare = false\n", false },
		{ "[a][core]\n", false },
		{ "[core]\na = b\\\nc\n", false },
		{ "[core]\ra = b\n", false },
	};

	(void)state;
	EACH(row, cases) {
		AUTO_BUF struct buf text = { 0 };

		buf_adds(&text, row->text);
		check_number(row->text, risk_text_is_plain(&text), row->plain);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(entries_come_in_order_and_includes_are_only_listed),
		cmocka_unit_test(formatted_config_reads_back_the_same),
		cmocka_unit_test(remotes_parse_as_git_reads_them),
		cmocka_unit_test(submodule_urls_are_relative_to_the_remote),
		cmocka_unit_test(the_longest_rewrite_wins_and_a_pushurl_stops_push_rewrites),
		cmocka_unit_test(config_that_runs_commands_is_told_from_ordinary_config),
		cmocka_unit_test(only_config_as_git_writes_it_is_plain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
