/* Shares the time of tfx_advance between the jobs.
 *
 * Half goes to the oldest job that a read awaits, so none starves. The other half goes to the one
 * that is nearest to its answer, so a short read does not wait for a long one. Jobs of about the
 * same length go one after another, which needs the memory of only one. Unread work runs when no
 * read is waiting, or when it has been put off for long. */
#pragma once

#include "base/error.h"

/* See tfx_advance. */
Status turns_advance(uint32_t cycles);

/* See TFX_BACKLOG_TURNS. */
uint32_t turns_of_backlog(void);
