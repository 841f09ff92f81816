/* Bounds the memory that pending work holds: its records, and the released tensors that it reads.
 *
 * The size of its results does not count. Running the work would make all that are still claimed,
 * such as attention's scores inside a tidy, and so could only take more memory. */
#pragma once

#include <stddef.h>

/* The caller is giving pending work its turns, so what there is of it now need not hold it up. */
void backlog_excuse(void);

/* The caller has released a computed tensor that pending work still reads. */
void backlog_note_retained(size_t bytes);

/* If the bound has been passed, runs the oldest work until there is room. */
void backlog_relieve(void);

void backlog_reset(void);
