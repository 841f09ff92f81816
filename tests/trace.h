/* Programs that the shim really sent, as js/support/write-traces.js saved them. They give the
 * tests valid records of every op, with no second copy of each op's parameter layout. */
#pragma once

#include "harness.h"

/* A trace is events: a kind, a count of words, then those words. Ids count up from 0 in each. */
typedef enum {
  EVENT_CREATE,  /* id, bytes, values... */
  EVENT_RECORD,  /* the record, with its outputs' ids */
  EVENT_RELEASE, /* id */
  EVENT_READ,    /* id */
  EVENT_FLUSH,
  EVENT_PROGRAM, /* id, its inputs' ids, then id, dtype and size of each output */
  EVENT_REQUEST, /* id */
  EVENT_ADVANCE
} EventKind;

typedef struct {
  int32_t kind;
  int32_t count;
  int32_t words[];
} Event;

typedef struct {
  const char* name;
  const Event* begin;
  const Event* end;
} Trace;

typedef struct {
  Trace* items;
  size_t count;
} Traces;

/* The result lives until the program ends. */
const Traces* load_traces(const char* path);

static inline const Event* next_event(const Event* event) {
  return (const Event*)(event->words + event->count);
}

enum { MOST_TRACE_TENSORS = 1 << 14 };

/* The live tensor behind each of a trace's ids. An uploaded one is given no size. */
typedef struct {
  Value tensors[MOST_TRACE_TENSORS];
} Replay;

/* Plays a whole trace, which must succeed. `visit`, unless NULL, sees each call before it is made.
 */
void replay_trace(const Trace* trace, void (*visit)(const Call* call));

/* After a failure the same event can be played again. */
TfxStatus replay_event(Replay* replay, const Event* event);
