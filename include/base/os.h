#pragma once

/* The primitives that differ between Linux and macOS. They set errno when they fail. */

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/mem.h"

extern const bool os_is_macos;

/* The canonical form of a resolved path, which sandbox rules must use. The caller frees it. */
char *os_kernel_spelling(const char *path);

/* For a directory in which names are only looked up. A confined process may not list it. */
#ifdef O_PATH
#define OS_LOOKUP O_PATH
#else
#define OS_LOOKUP O_RDONLY
#endif

/* To read a file or a directory. Without O_NONBLOCK, a FIFO in a file's place would hang open(). */
#define OS_READ_FILE (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
#define OS_READ_DIR (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* open(), close-on-exec, failing if any component of path is a symbolic link. */
int os_open_exact(const char *path, int flags);
int os_open_exact_at(int dir, const char *path, int flags);

/* Whether all that exists of path can be reached through no link. macOS does not tell. */
bool os_is_direct(const char *path);

/* Whether a directory's link count proves that it has no subdirectory. Few file systems' does. */
bool os_is_leaf(const char *dir);

/*
 * Text that a directory keeps when it is renamed, and that no copy or later one can be given. The
 * caller frees it. NULL if the directory is missing, or its file system has nothing of the kind.
 */
char *os_identity(const char *dir);

/* An empty file that has no name. */
int os_anonymous_file(void);

/*
 * Without memfd such a file has a name for a moment, in $TMPDIR unless this is called. Outside a
 * sandbox, name a directory that no sandbox can reach.
 */
void os_keep_anonymous_files_in(const char *dir);

/* The running executable, which the caller frees, or NULL. */
char *os_own_executable(void);

/* Where an open directory is now, which the caller frees; NULL if it has been removed. */
char *os_path_of(int dir);

/* Creates a copy-on-write clone and returns it open. Fails if the file system has no clones. */
int os_clone_file(int from, int dir, const char *name);

/*
 * The same for a file or a whole directory, with its links as they are. It may leave part made.
 * Unlike file_copy_at() it never copies, which for a tool's cache could take gigabytes. On macOS
 * one fclonefileat() clones the tree, with no walk.
 */
int os_clone_tree(int from, int dir, const char *name);

/*
 * Takes off the flags and the ACL with which, on macOS, a file's owner can lock themselves out. It
 * follows no link. Returns whether it could; on Linux an owner has only the mode, and it is false.
 */
bool os_unlock(int dir, const char *name);

/*
 * Whether a process has the file open for writing; false if the system cannot tell. macOS can
 * tell only if the file is locked. `fd` must be read-only.
 */
bool os_has_writer(int fd);

/* Exchanges two names in one step. Fails with EINVAL where the file system cannot. */
int os_exchange(int dir, const char *name, int other_dir, const char *other);

/* Asks that this thread run soon after it wakes on a busy machine. */
void os_prefer_promptness(void);

/* Copies extended attributes and the ACL, as far as the user may. */
void os_copy_attributes(int from, int to);

/* Waits until all that was written to the file system of a descriptor is on its disk. */
int os_sync_file_system(int fd);

/* Sets the name by which ps and pkill know this process, where the system lets it. */
void os_name_process(const char *name);

/* Closes every descriptor from `first` up. */
void os_close_from(int first);

/* Stream sockets that are non-blocking and close-on-exec. */
int os_socket(int family);
int os_accept(int listener);

/* Whether a stream socket holds bytes that its peer has not acknowledged. */
bool os_has_unsent(int socket);

int64_t os_nanoseconds(struct timespec time);
int64_t os_mtime_ns(const struct stat *st);
int64_t os_ctime_ns(const struct stat *st);

/* A lower bound on the timestamp that a file would get if it were changed now. */
int64_t os_file_clock_ns(void);

/* The processor time that this thread has used. */
uint64_t os_thread_time_ns(void);
