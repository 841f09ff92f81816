/* The machines that the tests pretend to run on: each thread count, with each size of tile. Half of
 * them also go without a workspace, so that every buffer is a guarded block of its own. */
#pragma once

#include <stddef.h>

enum { MACHINE_COUNT = 36 };

void pretend_machine(size_t index);

/* Sets the switches of tfx_set_switches, besides the machine's own. */
void set_switches(const char* text);

/* Names the present machine, for a failure's report. */
void print_machine(void);
