/* The host's clock, which is the only function that the binaries import. */
#pragma once

/* Milliseconds from a moment that may differ between threads. The clock may be coarse, and it
 * stands still in edge runtimes and under fake timers. */
__attribute__((import_module("host"), import_name("now"))) double clock_milliseconds(void);
