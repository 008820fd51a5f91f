#pragma once

/* After authors_find(): decides which of the other changes an undo must leave. */

#include "checkout/undo/changes.h"

void keep_reasons_decide(struct changes *changes);
