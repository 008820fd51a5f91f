#pragma once

/*
 * `projbox doctor` makes a scene of scratch files and listeners, starts projbox on a probe in it,
 * and judges what the probe could and could not do. The probe is projbox again.
 */

#include "inside/probe.h"
#include "ipc/child.h"
#include "policy/policy.h"

struct scene {
	struct scene_facts facts;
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

/* Opens the scene's listeners and serves them from a new process. */
int scene_serve(struct scene *scene, struct error *err);

/* Appends what on this machine may keep a sandbox from starting, each with its cure. */
void platform_obstacles(struct strv *cures);

/*
 * Fails unless a process that is confined as the proxy's worker can serve a client, and cannot
 * open, connect, exec or read its parent's environment.
 */
int worker_check_confinement(struct error *err);

/* Fails unless the checkout's reader, or its writer, can do its work and nothing else. */
int checkout_check_confinement(bool is_writer, struct error *err);

/* Prints what a launch in the working directory would meet. */
void doctor_check_project(const struct options *options);

/* Asks LaunchDarkly for the flags, if any are configured, and prints a line for each check. */
void doctor_check_launchdarkly(const struct project *project, const struct policy *policy);

struct probe_result {
	struct buf output, messages;
	int status;
	bool survivors; /* a process that the probe left behind outlived the run */
};

int probe_run(struct probe_result *result, const struct scene *scene, struct error *err);
