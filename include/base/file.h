#pragma once

/*
 * Files and directories. The _exact functions are for paths that the agent can write. They take a
 * resolved path, and fail if any component has since become a symbolic link.
 */

#include <dirent.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define SECOND_NS ((int64_t)1000000000)

/* Append a regular file of at most max bytes to text. */
int file_read(struct buf *text, const char *path, size_t max, struct error *err);
int file_read_exact(struct buf *text, const char *path, size_t max, struct error *err);
int file_read_opened(struct buf *text, int fd, const char *path, size_t max, struct error *err);

/* Whether err says that a file, or a directory above it, is not there. */
bool file_was_missing(const struct error *err);
bool file_errno_is_missing(void);

/* The first line of a small file, trimmed, which the caller frees; NULL if it cannot be read. */
char *file_first_line(const char *path);
bool file_first_line_is(const char *path, const char *text);

/*
 * Replaces a file durably: a crash leaves the old content or the new. It writes through links and
 * keeps an existing file's mode, so it suits the user's files, not the agent's.
 */
int file_replace(const char *path, const struct buf *content, mode_t mode, struct error *err);

/* Atomically replaces whatever is at path, creating missing parent directories. */
int file_replace_exact(const char *path, const struct buf *content, mode_t mode, struct error *err);

/* Like file_replace_exact(), with fd_flush() before the rename. */
int file_save_exact(const char *path, const struct buf *content, mode_t mode, struct error *err);

/* Removes a file or a tree. What is already missing is no error. */
int file_remove_exact(const char *path, struct error *err);
int file_remove_at(int dir, const char *name);

/* Appends what a blocking descriptor gives, until it ends or text is over max. Sets errno. */
int fd_read_all(struct buf *text, int fd, size_t max);

/* Writes every byte to a blocking descriptor, or returns -1 with errno set. */
int fd_write_all(int fd, const void *bytes, size_t len);

/* Use it for fsync(), which on macOS leaves the data in the drive's cache. Sets errno. */
int fd_flush(int fd);

/* Sets a mode without following a link, and returns whether it could. */
bool file_set_mode_at(int dir, const char *name, mode_t mode);

/* For a process that may not call chmod(). */
void file_redirect_set_mode(bool (*set_mode)(int dir, const char *name, mode_t mode));

bool file_exists(const char *path); /* a dangling link exists */
bool file_exists_in(const char *dir, const char *name);
bool file_is_dir(const char *path);
bool file_is_link(const char *path);

/* A number that changes whenever the file that path leads to does; 0 when there is none. */
uint64_t file_stamp(const char *path);
uint64_t file_stamp_of(const struct stat *st);

/*
 * Whether a file may have changed at or after a time from os_file_clock_ns(). If so, a stamp that
 * was taken then proves nothing: a second change in the same tick of the clock would keep it.
 */
bool file_changed_since(const struct stat *st, int64_t since_ns);

#define FINGERPRINT_EXECUTABLE " executable"

/*
 * Appends text that stands for a resolved path's content, and then FINGERPRINT_EXECUTABLE if it is
 * that. For what is over `max` bytes or unreadable, or if `max` is 0, the stamp stands in.
 */
void file_add_fingerprint(struct buf *print, const char *path, const struct stat *st, size_t max);

/* Opens the directory that holds a resolved path, through no link, for the *at() calls. */
int dir_open_parent(const char *path);

/* Opens a directory, making it and its parents, private to the user, where they are missing. */
int dir_open_made_exact(const char *path, struct error *err);
int dir_make_exact(const char *path, struct error *err);

#define AUTO_DIR AUTO(dir_close)

/*
 * Returns the next entry other than "." and "..". At the end it returns NULL, with errno 0 unless
 * reading failed. A NULL listing has no entries, and leaves errno unchanged.
 */
struct dirent *dir_next(DIR *listing);
bool dir_entry_is_dir(DIR *listing, const struct dirent *entry); /* false for links */
void dir_close(DIR **listing);

/* Appends a directory's entries as sorted paths. A missing directory is empty; errors set errno. */
int dir_list(struct strv *paths, const char *dir);

/* Fills err, with a hint, for a directory that a guard could not search. Returns -1. */
int dir_refuse_unsearchable(const char *dir, struct error *err);
