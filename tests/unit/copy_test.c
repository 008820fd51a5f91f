#include "tables.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/copy.h"
#include "scratch.h"

static struct content make_source(uint64_t size)
{
	struct content source = { .fd = open("source", O_RDWR | O_CREAT | O_TRUNC, 0644),
				  .size = size };

	assert_int_equal(ftruncate(source.fd, (off_t)size), 0);
	return source;
}

static void check_copy(const struct content *source)
{
	AUTO_CLOSE int fd = file_copy_at(source, AT_FDCWD, "copy", NULL);
	AUTO_BUF struct buf wanted = { 0 }, made = { 0 };
	struct stat st;

	assert_int_equal(fstat(fd, &st), 0);
	assert_int_equal(st.st_mode & 07777, 0600);
	assert_int_equal(content_load(source, &wanted), 0);
	assert_int_equal(
		content_load(&(struct content){ .fd = fd, .size = (uint64_t)st.st_size }, &made),
		0);
	assert_true(buf_equal(&wanted, &made));
	assert_int_equal(unlink("copy"), 0);
}

static void any_part_of_a_file_with_holes_is_copied_exactly(void **state)
{
	uint64_t seed = 5;

	(void)state;
	check_copy(&(struct content){ .bytes = "text", .size = 4 });
	check_copy(&(struct content){ .bytes = "" });
	for (int i = 0; i < 200; i++) {
		struct content source = make_source(1 + random_below(&seed, i % 4 ? 400000 : 100));

		for (unsigned left = random_below(&seed, 6); left--;)
			assert_int_equal(pwrite(source.fd, "data", 4,
						random_below(&seed, (unsigned)source.size)),
					 4);
		source.offset = i % 3 ? 0 : random_below(&seed, (unsigned)source.size);
		source.size -= source.offset;
		check_copy(&source);
		close(source.fd);
	}
}

static void holes_take_no_space_in_the_copy(void **state)
{
	struct content source = make_source(256 * MIB);
	struct stat original, copy;

	(void)state;
	assert_int_equal(pwrite(source.fd, "data", 4, 100 * MIB), 4);
	assert_int_equal(fstat(source.fd, &original), 0);
	AUTO_CLOSE int fd = file_copy_at(&source, AT_FDCWD, "copy", NULL);
	assert_int_equal(fstat(fd, &copy), 0);
	assert_int_equal(copy.st_size, 256 * MIB);
	assert_in_range(copy.st_blocks, 1, original.st_blocks + 256);
	close(source.fd);
}

static void a_failure_says_which_side_it_was_and_leaves_no_file(void **state)
{
	static const uint64_t sizes[] = { 10, MIB };
	struct content text = { .bytes = "text", .size = 4 };
	atomic_bool stop = true;

	(void)state;
	EACH(size, sizes) {
		struct content source = make_source(*size);

		source.size++;
		assert_int_equal(file_copy_at(&source, AT_FDCWD, "copy", NULL), CONTENT_UNREADABLE);
		assert_int_equal(errno, ENODATA);
		assert_false(file_exists("copy"));
		close(source.fd);
	}
	assert_int_equal(file_copy_at(&text, AT_FDCWD, "copy", &stop), CONTENT_UNWRITABLE);
	assert_false(file_exists("copy"));
	assert_int_equal(symlink("elsewhere", "link"), 0);
	assert_int_equal(file_copy_at(&text, AT_FDCWD, "link", NULL), CONTENT_UNWRITABLE);
	assert_true(file_is_link("link") && !file_exists("elsewhere"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(any_part_of_a_file_with_holes_is_copied_exactly),
		IN_SCRATCH(holes_take_no_space_in_the_copy),
		IN_SCRATCH(a_failure_says_which_side_it_was_and_leaves_no_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
