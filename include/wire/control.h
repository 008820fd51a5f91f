#pragma once

/* Requests from inside that are for projbox itself. They carry the run's token. */

/* Holds "PORT:TOKEN" inside the sandbox. */
#define CONTROL_VARIABLE "PROJBOX_PROXY"
#define CONTROL_ASK "/ask?"

/* The token travels as this user's password to the proxy, which is a form that git can send. */
#define CONTROL_USER "projbox"
