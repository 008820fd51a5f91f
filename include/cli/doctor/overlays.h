#pragma once

#include "plan/plan.h"

/* Tries the overlays of the checkout's plan, and prints which hold and which fall back. */
void doctor_note_overlays(struct plan *plan);
