#include "tables.h"

#include <stdio.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/journal.h"
#include "base/os.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"

static char *scratch;
static struct error err;

/* A path below the scratch directory, which holds until eight more are asked for. */
static const char *at(const char *name)
{
	static char paths[8][1024];
	static unsigned next;
	char *path = paths[next++ % 8];

	snprintf(path, sizeof(paths[0]), "%s/%s", scratch, name);
	return path;
}

static void put(const char *name, const char *text)
{
	AUTO_BUF struct buf content = { 0 };

	buf_adds(&content, text);
	assert_int_equal(file_replace(at(name), &content, 0640, &err), 0);
}

static void link_to(const char *target, const char *name)
{
	assert_int_equal(symlink(target, at(name)), 0);
}

static int make_scratch(void **state)
{
	AUTO_FREE char *name = path_join(env_value("TMPDIR") ? env_value("TMPDIR") : "/tmp",
					 "projbox-unit.XXXXXX");

	(void)state;
	scratch = mkdtemp(name) ? path_real(name) : NULL;
	return scratch ? 0 : -1;
}

static int remove_scratch(void **state)
{
	AUTO_FREE char *dir = mem_take(&scratch);

	(void)state;
	return file_remove_exact(dir, &err);
}

static void path_arithmetic_minds_component_edges(void **state)
{
	static const char *const cleaned[][2] = {
		{ "/", "/" },
		{ "//a/./b//", "/a/b" },
		{ "/../a/..", "/" },
		{ "/a/.../..b", "/a/.../..b" },
	};
	static const char *const below[][3] = {
		{ "/a/b", "/a", "b" },	{ "/a", "/a", "" }, { "/ab", "/a", NULL },
		{ "/a", "/a/b", NULL }, { "/a", "/", "a" }, { "/", "/", "" },
	};
	static const char *const expanded[][2] = {
		{ "~", "/h" },	 { "~/x", "/h/x" }, { "~x", "/d/~x" },
		{ "x", "/d/x" }, { "/x", "/x" },
	};

	(void)state;
	EACH(row, cleaned)
		check_made((*row)[0], path_clean((*row)[0]), (*row)[1]);
	EACH(row, below)
		check_made((*row)[0], xstrdup(path_below((*row)[0], (*row)[1])), (*row)[2]);
	EACH(row, expanded)
		check_made((*row)[0], path_expand((*row)[0], "/h", "/d"), (*row)[1]);
	check_made("pretty", path_pretty("/h/x", "/h"), "~/x");
	check_made("pretty", path_pretty("/hx", "/h"), "/hx");
	check_made("parent", path_parent("/a"), "/");
}

static void resolving_agrees_with_the_kernel_and_lists_links(void **state)
{
	static const char *const pieces[] = { "a/",  "b/", "up/", "deep/", "abs/",
					      "../", "./", "/",	  NULL };
	AUTO_STRV struct strv links = { 0 };
	uint64_t seed = 3;
	int compared = 0;

	(void)state;
	put("a/b/file", "");
	link_to("a/b", "deep");
	link_to("..", "a/b/up");
	link_to(at("deep"), "a/abs");
	link_to("loop", "loop");
	for (int i = 0; i < 3000; i++) {
		AUTO_FREE char *name = random_text(&seed, pieces, 5);
		AUTO_FREE char *real = realpath(at(name), NULL);

		if (real && ++compared)
			check_made(name, path_real(at(name)), real);
	}
	assert_true(compared > 500);
	check_made("missing", path_resolve(at("a/abs/new/x"), &links, &err), at("a/b/new/x"));
	assert_int_equal(links.len, 2);
	check_made("back", path_real(at("new/../deep/x")), at("a/b/x"));
	link_to("nowhere", "dangling");
	check_made("dangling", path_real(at("dangling/x")), at("nowhere/x"));
	check_made("loop", path_resolve(at("loop/x"), NULL, &err), NULL);
}

static void globs_match_by_component(void **state)
{
	static const struct {
		const char *pattern, *path;
		bool exactly, or_below;
	} cases[] = {
		{ "*.key", "a.key", true, true },
		{ "*.key", "d/a.key", false, false },
		{ "*", ".env", true, true },
		{ "**/.env", ".env", true, true },
		{ "**/.env", "a/b/.env/x", false, true },
		{ "a/**", "a", true, true },
		{ "a/**/b/c", "a/b/x/b/c", true, true },
		{ "a/**/b", "ab", false, false },
		{ "[ab]?", "bx", true, true },
		{ "a**b", "a/b", false, false },
	};

	(void)state;
	EACH(row, cases) {
		check_number(row->pattern, glob_match(row->pattern, row->path, false),
			     row->exactly);
		check_number(row->pattern, glob_match(row->pattern, row->path, true),
			     row->or_below);
	}
}

/* Linux hides what expansion finds, and `why` answers by matching. */
static void expanding_a_glob_finds_what_matches_it(void **state)
{
	static const char *const paths[] = { "a", "a/a", "a/a/b", "a/a/.c", "a/b",
					     "b", "b/a", "b/a/a", "b/a/a/b" };
	static const char *const pieces[] = { "a/", "b/", "*/", "**/", ".?/", NULL };
	uint64_t seed = 4;

	(void)state;
	put("a/a/b", "");
	put("a/a/.c", "");
	put("a/b", "");
	put("b/a/a/b", "");
	for (int i = 0; i < 500; i++) {
		AUTO_FREE char *pattern = random_text(&seed, pieces, 4);
		AUTO_GLOB_RESULT struct glob_result found = { 0 };

		glob_expand(&found, scratch, pattern);
		EACH(path, paths)
			check_number(pattern, path_below_any(at(*path), &found.matches),
				     glob_match(pattern, *path, true));
	}
}

static void a_tree_that_is_wide_enough_for_threads_gives_every_match_once(void **state)
{
	AUTO_GLOB_RESULT struct glob_result found = { 0 };
	AUTO_STRV struct strv expected = { 0 };

	(void)state;
	for (int i = 0; i < 600; i++) {
		AUTO_FREE char *name = xasprintf("%03d/deep/%s", i, i % 3 ? ".env" : "other");

		put(name, "");
		if (i % 3)
			strv_add(&expected, at(name));
	}
	glob_expand(&found, scratch, "**/.env");
	assert_int_equal(found.matches.len, expected.len);
	for (size_t i = 0; i < found.matches.len; i++)
		assert_string_equal(found.matches.items[i], expected.items[i]);
}

static void a_directory_without_subdirectories_hides_no_match(void **state)
{
	AUTO_GLOB_RESULT struct glob_result found = { 0 };

	(void)state;
	put("closed/.env", "");
	put("linked/other", "");
	put("plain/other", "");
	link_to("nowhere", "linked/.env");
	assert_int_equal(chmod(at("closed"), 0600), 0);
	glob_expand(&found, scratch, "**/.env");
	assert_int_equal(chmod(at("closed"), 0700), 0);
	assert_true(strv_has(&found.matches, at("linked/.env")));
	/* root can search any directory. */
	assert_true(geteuid() ? strv_has(&found.unsearched, at("closed"))
			      : strv_has(&found.matches, at("closed/.env")));
	assert_int_equal(found.matches.len + found.unsearched.len, 2);
	/* It has two links, on a file system whose counts are not trusted. */
	assert_false(os_is_leaf("/proc/self/fd"));
}

static void reading_refuses_links_pipes_and_large_files(void **state)
{
	AUTO_BUF struct buf text = { 0 };

	(void)state;
	put("dir/file", "12345");
	link_to("dir", "link");
	assert_int_equal(mkfifo(at("pipe"), 0600), 0);
	assert_int_equal(file_read(&text, at("link/file"), 5, &err), 0);
	assert_string_equal(text.data, "12345");
	assert_int_equal(file_read_exact(&text, at("link/file"), 5, &err), -1);
	assert_int_equal(file_read(&text, at("dir/file"), 4, &err), -1);
	assert_contains(err.text, "over the limit");
	assert_int_equal(file_read(&text, at("pipe"), 5, &err), -1);
	assert_contains(err.text, "not a regular file");
	assert_int_equal(file_read(&text, at("dir/file/x"), 5, &err), -1);
	assert_true(file_was_missing(&err));
}

static void only_the_users_files_are_written_through_links(void **state)
{
	AUTO_BUF struct buf text = { 0 };
	struct stat st;

	(void)state;
	put("dir/file", "old");
	assert_int_equal(chmod(at("dir/file"), 0604), 0);
	link_to("dir/file", "link");
	link_to("dir", "way");
	put("link", "new");
	assert_int_equal(stat(at("dir/file"), &st), 0);
	assert_int_equal(st.st_mode & 0777, 0604);
	assert_int_equal(file_replace_exact(at("link"), &text, 0600, &err), 0);
	assert_int_equal(file_replace_exact(at("way/file"), &text, 0600, &err), -1);
	assert_int_equal(file_remove_exact(at("way/file"), &err), -1);
	assert_int_equal(file_remove_exact(at("way"), &err), 0);
	check_made("file", file_first_line(at("dir/file")), "new");
}

static void programs_in_or_through_the_checkout_are_passed_over(void **state)
{
	AUTO_STRV struct strv untrusted = { 0 };
	AUTO_STRV struct strv env = { 0 };

	(void)state;
	put("repo/bin/tool", "");
	put("good/tool", "");
	assert_int_equal(chmod(at("repo/bin/tool"), 0700) | chmod(at("good/tool"), 0700), 0);
	link_to("repo/bin", "into");
	link_to("../good", "repo/through");
	strv_add(&untrusted, at("repo"));
	strv_take(&env, xasprintf("PATH=.:%s:%s:%s:%s", at("repo/bin"), at("into"),
				  at("repo/through"), at("good")));
	check_made("tool", program_find("tool", &env, &untrusted), at("good/tool"));
	check_made("other", program_find("other", &env, &untrusted), NULL);
}

static void a_full_journal_rotates_on_a_line_boundary(void **state)
{
	AUTO_BUF struct buf message = { 0 };
	AUTO_STRV struct strv files = { 0 };
	struct journal journal;

	(void)state;
	buf_addf(&message, "\033\xff\n%*s", 60000, "");
	assert_int_equal(journal_open(&journal, at("logs"), "run1", &err), 0);
	for (size_t i = 0; i < 2 * JOURNAL_FILE_MAX / message.len + 9; i++)
		journal_note(&journal, "note", message.data);
	journal_close(&journal);
	assert_int_equal(journal.lost, 0);
	dir_list(&files, at("logs"));
	assert_int_equal(files.len, 2);
	STRV_EACH(file, &files) {
		AUTO_BUF struct buf text = { 0 };

		assert_int_equal(file_read(&text, file, JOURNAL_FILE_MAX, &err), 0);
		assert_true(text_ends(text.data, "}\n"));
		AUTO_JSON json_t *first = json_loadb(text.data, strcspn(text.data, "\n"), 0, NULL);
		assert_string_equal(json_text(first, "run"), "run1");
	}
}

static void a_launch_prunes_old_journals_but_not_a_running_one(void **state)
{
	AUTO_STRV struct strv files = { 0 };
	AUTO_BUF struct buf nothing = { 0 };
	struct journal running, fresh;

	(void)state;
	assert_int_equal(journal_open(&running, at("logs"), "running", &err), 0);
	for (int i = 0; i < JOURNAL_KEPT_FILES + 20; i++) {
		AUTO_FREE char *name = xasprintf("logs/9%03d.jsonl", i);

		assert_int_equal(file_replace_exact(at(name), &nothing, 0600, &err), 0);
	}
	assert_int_equal(journal_open(&fresh, at("logs"), "fresh", &err), 0);
	dir_list(&files, at("logs"));
	assert_int_equal(files.len, JOURNAL_KEPT_FILES + 1);
	assert_true(file_exists(running.path) && file_exists(at("logs/9119.jsonl")));
	assert_false(file_exists(at("logs/9000.jsonl")));
	journal_close(&running);
	journal_close(&fresh);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(path_arithmetic_minds_component_edges, make_scratch,
						remove_scratch),
		cmocka_unit_test_setup_teardown(resolving_agrees_with_the_kernel_and_lists_links,
						make_scratch, remove_scratch),
		cmocka_unit_test_setup_teardown(globs_match_by_component, make_scratch,
						remove_scratch),
		cmocka_unit_test_setup_teardown(
			a_tree_that_is_wide_enough_for_threads_gives_every_match_once, make_scratch,
			remove_scratch),
		cmocka_unit_test_setup_teardown(expanding_a_glob_finds_what_matches_it,
						make_scratch, remove_scratch),
		cmocka_unit_test_setup_teardown(a_directory_without_subdirectories_hides_no_match,
						make_scratch, remove_scratch),
		cmocka_unit_test_setup_teardown(reading_refuses_links_pipes_and_large_files,
						make_scratch, remove_scratch),
		cmocka_unit_test_setup_teardown(only_the_users_files_are_written_through_links,
						make_scratch, remove_scratch),
		cmocka_unit_test_setup_teardown(programs_in_or_through_the_checkout_are_passed_over,
						make_scratch, remove_scratch),
		cmocka_unit_test_setup_teardown(a_full_journal_rotates_on_a_line_boundary,
						make_scratch, remove_scratch),
		cmocka_unit_test_setup_teardown(a_launch_prunes_old_journals_but_not_a_running_one,
						make_scratch, remove_scratch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
