#pragma once

/* Reads a run's Seatbelt denials from macOS's unified log. This builds on any OS. */

#include <stdint.h>

#include "base/strv.h"

struct seatbelt_denial {
	int64_t time_ms; /* since 1970; 0 if the line has no time that can be read */
	char *process;
	int pid;
	char *operation; /* "file-write-create" */
	char *target;	 /* a path, an address or a service, unescaped; "" if there is none */
	int count;	 /* the system folds repeats */
};

#define AUTO_DENIAL AUTO(denial_release)

/*
 * These append a /usr/bin/log command line that prints a run's denials, one a line: the past ones
 * since a time, or new ones as they happen. Both need an administrator's account. A run_id that is
 * NULL or not hexadecimal selects every run.
 */
void denials_show_command(struct strv *argv, const char *run_id, int64_t since_s);
void denials_stream_command(struct strv *argv, const char *run_id);

/*
 * Reads one line of that output. Returns false for anything but a denial of the run, and for those
 * that every program causes as it starts. denial starts zeroed; release it whatever the result.
 */
bool denial_parse(struct seatbelt_denial *denial, const char *line, const char *run_id);
void denial_release(struct seatbelt_denial *denial);
