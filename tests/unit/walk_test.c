#include "tables.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/path.h"
#include "base/walk.h"
#include "scratch.h"

static void put(const char *name)
{
	AUTO_FREE char *path = path_join(scratch, name);

	assert_int_equal(file_replace_exact(path, &(struct buf){ 0 }, 0600, &err), 0);
}

/* Makes d/d/..., with a file z in each, and returns the deepest open. */
static int nest(int depth)
{
	int dir = open(".", O_RDONLY);

	while (depth--) {
		AUTO_CLOSE int above = dir;

		assert_int_equal(mkdirat(above, "d", 0700), 0);
		dir = openat(above, "d", O_RDONLY);
		assert_int_equal(close(openat(dir, "z", O_WRONLY | O_CREAT, 0600)), 0);
	}
	return dir;
}

/* The paths in the order of the walk. `!` follows what cannot be entered, `<` what is left. */
static char *trace(struct walk options)
{
	AUTO_WALK struct walk walk = options;
	struct buf text = { 0 };

	walk.order = mem_compare_names;
	assert_true(walk_open(&walk, open(".", O_RDONLY), ""));
	while (walk_next(&walk)) {
		buf_adds(&text, buf_str(&walk.path));
		if (walk.is_leaving)
			buf_addc(&text, '<');
		else if (walk_is_dir(&walk) && !walk_enter(&walk))
			buf_addc(&text, '!');
		buf_addc(&text, ' ');
	}
	buf_adds(&text, walk.is_over_limit ? "..." : "");
	return buf_detach(&text);
}

static void parents_come_first_and_no_link_is_followed(void **state)
{
	AUTO_WALK struct walk walk = { 0 };

	(void)state;
	put("b/y/file");
	put("b/x");
	put("c");
	assert_int_equal(symlink("b", "a"), 0);
	check_made("plain", trace((struct walk){ 0 }), "a b b/x b/y b/y/file c ");
	check_made("revisits", trace((struct walk){ .revisits = true }),
		   "a b b/x b/y b/y/file b/y< b< c < ");
	check_made("enough", trace((struct walk){ .limit = 6 }), "a b b/x b/y b/y/file c ");
	check_made("limit", trace((struct walk){ .limit = 5 }), "a b b/x b/y c ...");
	walk_start(&walk, AT_FDCWD, "a", "a");
	assert_false(walk_is_dir(&walk));
	assert_false(walk_enter(&walk));
	assert_false(walk_next(&walk));
}

static void a_closed_directory_is_opened_only_on_request_and_closed_again(void **state)
{
	static const mode_t modes[] = { 0, 0300, 0600 };
	struct stat st;

	(void)state;
	if (!geteuid())
		skip(); /* root can search any directory */
	put("a/file");
	EACH(mode, modes) {
		struct walk unfinished = { .opens_closed = true };

		assert_int_equal(chmod("a", *mode), 0);
		check_made("closed", trace((struct walk){ 0 }), "a! ");
		check_made("opened", trace((struct walk){ .opens_closed = true }), "a a/file ");
		walk_start(&unfinished, AT_FDCWD, "a", "a");
		assert_true(walk_enter(&unfinished) && walk_has(&unfinished, "file"));
		walk_release(&unfinished);
		assert_int_equal(stat("a", &st), 0);
		assert_int_equal(st.st_mode & 07777, *mode);
	}
}

static void a_very_deep_tree_is_removed_with_few_descriptors(void **state)
{
	AUTO_FREE char *top = path_join(scratch, "d");
	struct rlimit usual;

	(void)state;
	close(nest(2500));
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, usual.rlim_max }), 0);
	int result = file_remove_exact(top, &err);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
	assert_int_equal(result, 0);
	assert_false(file_exists(top));
}

static void moving_a_deep_directory_does_not_lead_the_walk_out(void **state)
{
	AUTO_WALK struct walk walk = { .order = mem_compare_names };
	AUTO_CLOSE int deepest = nest(50);
	AUTO_CLOSE int parent = openat(deepest, "..", O_RDONLY);
	struct stat outside, st;
	size_t found = 0;

	(void)state;
	put("z");
	assert_int_equal(stat("z", &outside), 0);
	assert_true(walk_open(&walk, open("d", O_RDONLY), "d"));
	while (walk_next(&walk)) {
		if (walk.depth == 50)
			assert_int_equal(renameat(parent, "d", AT_FDCWD, "moved"), 0);
		if (walk_is_dir(&walk))
			assert_true(walk_enter(&walk));
		else if (walk_stat(&walk, &st) && ++found)
			assert_true(st.st_ino != outside.st_ino);
	}
	/* The levels that stayed open are not lost. */
	assert_in_range(found, 30, 49);
}

static bool count_entry(void *count, const struct walk *walk)
{
	++*(atomic_size_t *)count;
	return walk_is_dir(walk);
}

static void count_failure(void *count, const char *path)
{
	(void)path;
	*(atomic_size_t *)count += 1000000;
}

static void threads_visit_each_entry_once_even_below_a_linked_top(void **state)
{
	AUTO_FREE char *top = path_join(scratch, "link");
	atomic_size_t count = 0;

	(void)state;
	for (int i = 0; i < 600; i++) {
		AUTO_FREE char *name = xasprintf("tree/%d/%d/file", i % 3, i);

		put(name);
	}
	assert_int_equal(symlink("tree", "link"), 0);
	assert_int_equal(symlink("..", "tree/loop"), 0);
	walk_in_threads(top, &(struct walk_visitor){ count_entry, count_failure, &count });
	assert_int_equal(count, 1 + 3 + 600 * 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(parents_come_first_and_no_link_is_followed),
		IN_SCRATCH(a_closed_directory_is_opened_only_on_request_and_closed_again),
		IN_SCRATCH(a_very_deep_tree_is_removed_with_few_descriptors),
		IN_SCRATCH(moving_a_deep_directory_does_not_lead_the_walk_out),
		IN_SCRATCH(threads_visit_each_entry_once_even_below_a_linked_top),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
