#pragma once

/*
 * What the supervisor can tell the checkout's reader and writer to do. An order is a sequence of
 * texts, numbers and lists, which the child takes in the order in which they were added.
 */

#include "base/strv.h"
#include "ipc/protocol.h"

/* Each order, and the function in checkout/ that takes its fields and carries it out. */
#define CHECKOUT_ORDER_TABLE(ROW)                                                                  \
	/* Questions to a reader; repo/reader.h has them as functions. */                          \
	ROW(CHECKOUT_READ_HEAD, do_read_head)                                                      \
	ROW(CHECKOUT_FIND_MARKERS, do_find_markers)                                                \
	ROW(CHECKOUT_SURVEY, do_survey)                                                            \
	ROW(CHECKOUT_FIRST_TRACKED, do_first_tracked)                                              \
	ROW(CHECKOUT_COMPARE_TRACKED, do_compare_tracked)                                          \
	ROW(CHECKOUT_FIND_GIT_DIRS, do_find_git_dirs)                                              \
	ROW(CHECKOUT_EXPAND_GLOB, do_expand_glob)                                                  \
	ROW(CHECKOUT_FIND_UNSIGNED, do_find_unsigned)                                              \
	ROW(CHECKOUT_READ_ENV_FILES, do_read_env_files)                                            \
	/* A push, by a reader of its own; see monitor/push_review.c. */                           \
	ROW(CHECKOUT_EXAMINE_PUSH, do_examine_push)                                                \
	/* A run's checkpoints and its losses, by a reader each; see run/saver.c. */               \
	ROW(CHECKOUT_SAVE, do_save)                                                                \
	ROW(CHECKOUT_REPORT_END, do_report_end)                                                    \
	/* `projbox changes`, by a reader, and `projbox undo`, by a writer; see cli/saves.c. */    \
	ROW(CHECKOUT_SHOW_CHANGES, do_show_changes)                                                \
	ROW(CHECKOUT_RESTORE, do_restore)                                                          \
	/* A run's writer; see run/guard.c. */                                                     \
	ROW(CHECKOUT_PREPARE, do_prepare) /* answered twice: first when git's config is linked */  \
	ROW(CHECKOUT_INHERIT, do_inherit)                                                          \
	ROW(CHECKOUT_LEARN, do_learn)                                                              \
	ROW(CHECKOUT_WATCH, do_watch)                                                              \
	ROW(CHECKOUT_TICK, do_guard)                                                               \
	ROW(CHECKOUT_CHECK, do_guard)                                                              \
	ROW(CHECKOUT_CATCH_UP, do_guard)                                                           \
	ROW(CHECKOUT_FINISH, do_guard)                                                             \
	ROW(CHECKOUT_DISMISS, do_dismiss)                                                          \
	/* A private copy, by a writer each; see run/clone_start.c and run/clone_return.c. */      \
	ROW(CHECKOUT_MAKE_CLONE, do_make_clone)                                                    \
	ROW(CHECKOUT_COLLECT_CLONE, do_collect_clone)                                              \
	/* Between an editor and its agent, by a reader of nothing; see run/editor.c. */           \
	ROW(CHECKOUT_FILTER_ACP, do_filter_acp)                                                    \
	/* For `projbox doctor`. */                                                                \
	ROW(CHECKOUT_VERIFY_SAVE, do_verify_save)                                                  \
	ROW(CHECKOUT_TRY, do_try)

#define ORDER_NAME(name, function) name,

/* The first gives a struct confinement, and is answered only if it fails, in place of the next. */
enum checkout_order { CHECKOUT_CONFINE, CHECKOUT_ORDER_TABLE(ORDER_NAME) };

/* The most files in the index that CHECKOUT_FIND_MARKERS reports for each pattern. */
#define MAX_MARKERS_FOUND 32

/* The lists of CHECKOUT_FIND_GIT_DIRS, which repo/reader.h explains. */
enum { GIT_DIRS_OWN, GIT_DIRS_OTHERS, GIT_DIRS_POINTERS, GIT_DIRS_UNSEARCHED, GIT_DIRS_PACKS };

/* The texts of each secret in a `.env` file. The last is not empty if a template has it too. */
enum { ENV_FILE, ENV_NAME, ENV_VALUE, ENV_IS_PLACEHOLDER, ENV_FIELDS };

/* The lists of CHECKOUT_EXAMINE_PUSH, after that of the alternates. */
enum {
	PUSH_LOSSES = 1, /* for each command, what it would drop that it may not, or nothing */
	PUSH_LEAK,	 /* which file has which secret, if any has */
	PUSH_COMMITS,	 /* the ids of those that no remote has, up to PUSH_COMMITS_MAX */
	PUSH_USES_LFS,	 /* not empty if the checkout has LFS files */
};
#define PUSH_COMMITS_MAX 2000

/* The lists of CHECKOUT_MAKE_CLONE. A repository is its worktree, git directory and common one. */
enum { CLONE_REPOSITORIES, CLONE_WITHHELD, CLONE_UNREADABLE };

/* CHECKOUT_COLLECT_CLONE notes how a new copy stands, or else stores its work in the checkout. */
enum clone_purpose { CLONE_TO_START, CLONE_TO_RETURN, CLONE_TO_REMOVE };

/* Its lists, after that of the alternates. All but the first name files in the worktree. */
enum {
	/*
	 * Words: the repository's number; a commit; whether the user's refs lack it; how many
	 * commits HEAD has gained; whether it is not HEAD itself; and its branch or other ref,
	 * unless it continues HEAD.
	 */
	CLONE_TIPS = 1,
	CLONE_RUNS_CODE,
	CLONE_YOURS,	 /* on the branch, and uncommitted as the copy was made */
	CLONE_LEFT_OUT,	 /* each with its reason */
	CLONE_IGNORED,	 /* for a removal */
	CLONE_UNTOUCHED, /* for a removal: uncommitted as the copy was made, and the same now */
};

/* The descriptors of CHECKOUT_FILTER_ACP. Its lists are what it refused, and what it withheld. */
enum { FROM_EDITOR, TO_EDITOR, FROM_AGENT, TO_AGENT, EDITOR_ENDS };

/* CHECKOUT_SAVE is answered as each of the first three is done, and then once for each mark. */
enum save_stage {
	SAVE_GIT_DIR = 1,
	SAVE_WORKTREE,
	SAVE_RECORDED,
	SAVE_MARKED,
	SAVE_ENDED,
	SAVE_ENDED_CHANGED
};

/* What it is told during the run, with a text. The first three come from the agent's hooks. */
enum save_mark {
	MARK_BEFORE_TOOL,
	MARK_AFTER_TOOL,
	MARK_TURN,
	MARK_NOW,
	MARK_PAUSE,
	MARK_RESUME,
	MARK_END
};

/* How long an undo's own save lasts, and the store of a checkout that is gone. */
#define KEEP_ASIDE_SECONDS (30 * 24 * 60 * 60)
#define SAVE_RECORD_MAX (64 * MIB)

/* The result of an order that opens a save and lists object directories that it cannot read. */
#define NEEDS_ALTERNATES 1

/* What CHECKOUT_TRY does to its path. Its result is 0, or the errno. */
enum checkout_attempt { TRY_READ, TRY_CREATE, TRY_SET_MODE, TRY_SOCKET, TRY_VARIABLE, TRY_EXECUTE };

/* What CHECKOUT_SHOW_CHANGES prints: the options of `changes` and `undo`, in any combination. */
enum changes_form {
	SHOW_LIST = 1 << 0,
	SHOW_JSON = 1 << 1,
	SHOW_PATCH = 1 << 2,
	SHOW_STAT = 1 << 3,
	SHOW_NEW = 1 << 4,
	SHOW_ALL = 1 << 5,
	SHOW_FOR_UNDO = 1 << 6,
};
/* Its results: an undo would change something; the run was in the outer worktree that it lists. */
#define HAS_WORK 2
#define NEEDS_TOP 3

/* The supervisor builds an order in a struct strv. NULL is sent as an empty text. */
void order_add(struct strv *order, const char *text);
void order_add_number(struct strv *order, int64_t number);
void order_add_list(struct strv *order, const struct strv *list);

/* The child's view of one. The texts last until the process ends. */
struct order {
	const char *const *next;
	int fd; /* or -1; it is closed after the order, unless it is taken */
	enum checkout_order which;
};

const char *order_text(struct order *order);
const char *order_optional(struct order *order); /* NULL in the place of an empty text */
int64_t order_number(struct order *order);
void order_list(struct order *order, struct strv *list);

/* What a process of checkout/ may reach. All paths are resolved, and stand for whole trees. */
struct confinement {
	bool is_writer; /* it may set modes and owners, unless something is only readable */
	bool runs_git;
	bool needs_libgit2;
	struct strv listable, readable, writable;
	struct strv programs;  /* readable, and with `runs_git` executable */
	const char *scratch;   /* a writable directory, or NULL */
	const char *time_zone; /* the value of TZ, or NULL */
};

void confinement_add_to_order(struct strv *order, const struct confinement *confinement);
void confinement_from_order(struct confinement *confinement, struct order *order);
void confinement_release(struct confinement *confinement);

#define AUTO_CONFINEMENT AUTO(confinement_release)
