#pragma once

/* Finds the registries and API endpoints that a tool is configured to use. */

#include "policy/project.h"

/* Both append `allow` settings, for a preset's url_env, url_file and url_command keys. */
void registry_urls_from_user(struct settings *hosts, const struct project *project,
			     const struct preset *preset, bool read_files);
void registry_urls_from_checkout(struct settings *hosts, const struct project *project,
				 const struct preset *preset);
