#pragma once

/*
 * What the supervisor can tell the checkout's reader and writer to do. An order is a sequence of
 * texts, numbers and lists, which the child takes in the order in which they were added.
 */

#include "base/strv.h"
#include "ipc/protocol.h"

/* checkout/orders.h names the function that takes each one's fields. */
enum checkout_order {
	/* The first that each gets. It is answered only if it fails, in the place of the next. */
	CHECKOUT_CONFINE, /* a struct confinement */

	/* Questions to a reader; repo/reader.h has them as functions. */
	CHECKOUT_READ_HEAD,
	CHECKOUT_FIND_MARKERS,
	CHECKOUT_SURVEY,
	CHECKOUT_FIRST_TRACKED,
	CHECKOUT_COMPARE_TRACKED,
	CHECKOUT_FIND_GIT_DIRS,
	CHECKOUT_EXPAND_GLOB,
	CHECKOUT_FIND_UNSIGNED,

	/* A run's save and its end, by a reader each; see run/saver.c. */
	CHECKOUT_SAVE,
	CHECKOUT_OPEN_END,
	CHECKOUT_RECORD_END,

	/* `projbox changes`, by a reader, and `projbox undo`, by a writer; see cli/undo.c. */
	CHECKOUT_LIST_SAVES,
	CHECKOUT_CHOOSE_SAVE,
	CHECKOUT_SHOW_CHANGES,
	CHECKOUT_RESTORE,

	/* A run's writer; see run/guard.c. */
	CHECKOUT_PREPARE, /* answered twice: first when git's config is linked */
	CHECKOUT_INHERIT,
	CHECKOUT_LEARN,
	CHECKOUT_WATCH,
	CHECKOUT_TICK,
	CHECKOUT_CHECK,
	CHECKOUT_CATCH_UP,
	CHECKOUT_FINISH,
	CHECKOUT_DISMISS,

	/* For `projbox doctor`. */
	CHECKOUT_VERIFY_SAVE,
	CHECKOUT_TRY,

	CHECKOUT_ORDERS,
};

/* The most files in the index that CHECKOUT_FIND_MARKERS reports for each pattern. */
#define MAX_MARKERS_FOUND 32

/* The lists of CHECKOUT_FIND_GIT_DIRS, which repo/reader.h explains. */
enum { GIT_DIRS_OWN, GIT_DIRS_OTHERS, GIT_DIRS_POINTERS, GIT_DIRS_UNSEARCHED, GIT_DIRS_PACKS };

/* CHECKOUT_SAVE is answered as each of these is done. */
enum save_stage { SAVE_GIT_DIR = 1, SAVE_WORKTREE, SAVE_RECORDED, SAVE_OVER };

/* The result of an order that opens a save and lists object directories that it cannot read. */
#define NEEDS_ALTERNATES 1

/* What CHECKOUT_TRY does to its path. Its result is 0, or the errno. */
enum checkout_attempt { TRY_READ, TRY_CREATE, TRY_SET_MODE, TRY_SOCKET, TRY_VARIABLE, TRY_EXECUTE };

enum changes_form { CHANGES_TEXT, CHANGES_JSON, CHANGES_PATCH, CHANGES_FOR_UNDO };

/* The supervisor builds an order in a struct strv. NULL is sent as an empty text. */
void order_add(struct strv *order, const char *text);
void order_add_number(struct strv *order, int64_t number);
void order_add_list(struct strv *order, const struct strv *list);

/* The child's view of one. The texts last until the process ends. */
struct order {
	const char *const *next;
	int fd; /* or -1; it is closed after the order, unless it is taken */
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
