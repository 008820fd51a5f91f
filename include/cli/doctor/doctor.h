#pragma once

/*
 * `projbox doctor` makes a scene of scratch files and listeners, starts projbox on a probe in it,
 * and judges what the probe could and could not do. The probe is projbox again.
 */

#include "inside/probe.h"
#include "ipc/child.h"
#include "policy/policy.h"

#define USUAL_CURE                                                                                 \
	"unless /etc/projbox/config.ini explains it, this is a fault in projbox: report it with "  \
	"the output of 'projbox doctor --json'"

struct scene {
	char *top, *home, *repo;
	char *shared;		/* a directory in /tmp, where sandboxes share that; or NULL */
	struct strv env;	/* for the probe's projbox */
	struct settings system; /* the system's policy, which binds the probe too */
	struct child server;
	int terminal; /* the master of a terminal that stands for another window */
};

/* Call scene_remove() whatever the result. It removes the files and ends the server. */
int scene_make(struct scene *scene, struct error *err);
void scene_remove(struct scene *scene);

/* Opens the scene's listeners, notes their ports in probe_facts, and serves them from a child. */
int scene_serve(struct scene *scene, struct error *err);

/* Appends what on this machine may keep a sandbox from starting, each with its cure. */
void platform_obstacles(struct strv *cures);

/* Prints what the proxy's worker, a reader and a writer can do once they are confined. */
void doctor_check_confined(const struct scene *scene);

/* Prints what a launch in the working directory would meet. */
void doctor_check_project(const struct options *options);

/* Asks LaunchDarkly for the flags, and prints a line for each check. */
void doctor_check_launchdarkly(const struct project *project, const struct policy *policy);

struct probe_result {
	struct buf output, messages;
	int status;
	bool survivors; /* a process that the probe left behind outlived the run */
};

/* Runs projbox with `args`, or on the probe if that is NULL. */
int scene_run_probe(struct probe_result *result, const struct scene *scene, const char *const *args,
		    struct error *err);

/* The doctor's findings: printed as they come, or gathered into JSON for a bug report. */
void doctor_use_json(void);

/*
 * `status` is ok, FAIL, skip or note. `text` must be fixed. `personal` follows it on a terminal and
 * is left out of the JSON; it may be NULL.
 */
void doctor_say(const char *status, const char *text, const char *personal);

/* A further line of the last finding. In the JSON, the home and the user's name are replaced. */
void doctor_detail(const char *label, const char *text);

/* Says "ok" or "FAIL", and returns `held`. */
bool doctor_verdict(bool held, const char *text);
void doctor_fail(const char *text, const struct error *err);

/* From here on, details are about the user's own checkout, and are left out of the JSON. */
void doctor_withhold_details(void);

/* Prints the summary, or the JSON. Returns whether anything failed. */
bool doctor_conclude(void);
