#pragma once

/* Requests from inside that are for projbox itself. They carry the run's token. */

/* Holds "PORT:TOKEN" inside the sandbox. */
#define CONTROL_VARIABLE "PROJBOX_PROXY"
#define CONTROL_ASK "/ask?"

/* A question of a hook: "TICKET before|after|turn CALL", with a ticket of 0 until it has one. */
#define CONTROL_CHECKPOINT "checkpoint "
#define CONTROL_CALL_MAX 200

/* Takes a URL. The answer is CONTROL_OPENED, or else why the page was not opened. */
#define CONTROL_BROWSE "/browse?"
#define CONTROL_OPENED "opened"
#define CONTROL_URL_MAX 4096

/* Takes "SERVICE,LENGTH". That many bytes of NUL-ended words follow; the answer is frames. */
#define CONTROL_LENT_COMMAND "/lent?"

/* Holds pairs of an ssh URL's start and the https one that the user's `insteadOf` takes to it. */
#define REWRITES_VARIABLE "PROJBOX_REWRITES"

/* The token travels as this user's password to the proxy, which is a form that git can send. */
#define CONTROL_USER "projbox"
