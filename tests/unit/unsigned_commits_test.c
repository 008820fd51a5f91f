#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/git/unsigned_commits.h"
#include "repo/repo.h"

#define OLD "1111111111111111111111111111111111111111"
#define NEW "2222222222222222222222222222222222222222"
#define OBJECT "objects/22/22222222222222222222222222222222222222"
#define FILES 4

static const struct {
	const char *name, *text;
} files[FILES] = {
	{ "HEAD", "ref: refs/heads/fix\n" },
	{ "refs/heads/fix", NEW "\n" },
	{ "logs/HEAD", OLD " " OLD " A <a@b> 1 +0000\tcheckout: moving from main to fix\n" OLD
			   " " NEW " A <a@b> 2 +0000\tcommit: one\n" },
	{ OBJECT, "tree " OLD "\nparent " OLD "\ncommitter A <a@b> 2 +0000\n\none\n" },
};

static int make_repo(void **state)
{
	static struct repo repo;
	AUTO_FREE char *name = path_join(env_value("TMPDIR") ? env_value("TMPDIR") : "/tmp",
					 "projbox-test.XXXXXX");

	*state = &repo;
	repo.git_dir = repo.common_dir = mkdtemp(name) ? path_real(name) : NULL;
	return repo.git_dir ? 0 : -1;
}

static int remove_repo(void **state)
{
	struct repo *repo = *state;
	struct error err;
	int result = file_remove_exact(repo->git_dir, &err);

	free(repo->git_dir);
	return result;
}

/* With a seed it damages the file, and an object either before or after it is compressed. */
static void put(const struct repo *repo, size_t index, const char *text, uint64_t *seed)
{
	AUTO_FREE char *path = path_join(repo->git_dir, files[index].name);
	bool is_object = !strcmp(files[index].name, OBJECT);
	AUTO_BUF struct buf bytes = { 0 };
	struct error err;

	if (is_object)
		buf_add(&bytes, "commit 1", sizeof("commit 1"));
	buf_adds(&bytes, text);
	if (seed)
		random_mutate(seed, &bytes);
	if (is_object) {
		Bytef packed[1024];
		uLongf len = sizeof(packed);

		assert_int_equal(compress(packed, &len, (Bytef *)bytes.data, bytes.len), Z_OK);
		buf_resize(&bytes, 0);
		buf_add(&bytes, packed, len);
		if (seed && random_below(seed, 2))
			random_mutate(seed, &bytes);
	}
	assert_int_equal(file_replace_exact(path, &bytes, 0600, &err), 0);
}

static void put_all(const struct repo *repo)
{
	for (size_t i = 0; i < FILES; i++)
		put(repo, i, files[i].text, NULL);
}

static char *advice_for(const struct repo *repo)
{
	AUTO_STRV struct strv advice = { 0 };

	unsigned_commits_find(
		&advice,
		&(struct checkout){ .git_dir = repo->git_dir, .common_dir = repo->common_dir }, 0);
	return strv_join(&advice, "\n");
}

static void damaged_files_give_the_same_advice_or_a_harmless_one(void **state)
{
	uint64_t seed = 1;
	int advised = 0;

	put_all(*state);
	for (int round = 0; round < 400; round++) {
		size_t index = random_below(&seed, FILES);

		put(*state, index, files[index].text, &seed);
		AUTO_FREE char *advice = advice_for(*state);
		put(*state, index, files[index].text, NULL);
		if (!*advice)
			continue;
		advised++;
		const char *base = strstr(advice, "--gpg-sign ");
		assert_non_null(base);
		base += strlen("--gpg-sign ");
		assert_true(text_after(base, "--root ") || strspn(base, "0123456789abcdef") == 12);
		assert_string_equal(strchr(base, ' '), " fix");
	}
	assert_in_range(advised, 1, 399);
}

static void a_commit_that_is_its_own_parent_ends_the_search(void **state)
{
	put_all(*state);
	put(*state, FILES - 1, "tree " OLD "\nparent " NEW "\n\n", NULL);
	AUTO_FREE char *advice = advice_for(*state);
	assert_contains(advice, "200 new commits on fix");
}

static void no_link_is_followed_and_no_fifo_is_awaited(void **state)
{
	const struct repo *repo = *state;
	AUTO_FREE char *moved = path_join(repo->git_dir, "moved");

	for (size_t i = 0; i < FILES; i++) {
		AUTO_FREE char *path = path_join(repo->git_dir, files[i].name);

		put_all(repo);
		AUTO_FREE char *plain = advice_for(repo);
		assert_contains(plain, "--gpg-sign 111111111111 fix");
		assert_int_equal(rename(path, moved) | symlink(moved, path), 0);
		AUTO_FREE char *linked = advice_for(repo);
		assert_string_equal(linked, "");
		assert_int_equal(unlink(path) | mkfifo(path, 0600), 0);
		AUTO_FREE char *piped = advice_for(repo);
		assert_string_equal(piped, "");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(damaged_files_give_the_same_advice_or_a_harmless_one),
		cmocka_unit_test(a_commit_that_is_its_own_parent_ends_the_search),
		cmocka_unit_test(no_link_is_followed_and_no_fifo_is_awaited),
	};

	return cmocka_run_group_tests(tests, make_repo, remove_repo);
}
