/* How the pool's threads wait for one another. The C tests link their own version. */
#pragma once

#include <stdint.h>

/* Counts the calls of threads_wake. Read it before looking for work, so that none is missed. */
uint32_t threads_epoch(void);

/* Tells every waiting thread that the pool has changed. */
void threads_wake(void);

/* The calling thread waits for the epoch to pass `seen`, but for about a millisecond at most. */
void threads_wait_briefly(uint32_t seen);
