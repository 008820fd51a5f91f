#pragma once

/* Inside the sandbox: stands in for xdg-open, and asks the supervisor to open a login page. */
int browse_shim_main(char *const *args);
