#include "trace.h"

#include <string.h>

#include "runtime/queued_op.h"
#include "suites.h"

enum { MOST_TRACES = 1 << 14, NAME_WORDS = 16 };

static const int32_t* read_words(const char* path, size_t* count) {
  FILE* file = fopen(path, "rb");
  EXPECT(file != NULL, "%s cannot be opened", path);
  fseek(file, 0, SEEK_END);
  *count = ftell(file) / sizeof(int32_t);
  rewind(file);
  int32_t* words = malloc(*count * sizeof *words);
  EXPECT(fread(words, sizeof *words, *count, file) == *count, "%s cannot be read", path);
  fclose(file);
  return words;
}

/* The file holds, for each trace: its name, padded with zeros, its length in words, its events. */
const Traces* load_traces(const char* path) {
  static Trace items[MOST_TRACES];
  static Traces traces = {items, 0};
  size_t count;
  const int32_t* words = read_words(path, &count);
  for (const int32_t* at = words; at < words + count;) {
    EXPECT(traces.count < MOST_TRACES, "too many traces");
    const int32_t* events = at + NAME_WORDS + 1;
    const int32_t* end = events + at[NAME_WORDS];
    items[traces.count++] = (Trace){(const char*)at, (const Event*)events, (const Event*)end};
    at = end;
  }
  return &traces;
}

static Value* traced_tensor(Replay* replay, uint32_t id) {
  EXPECT(id < MOST_TRACE_TENSORS, "a trace has too many tensors");
  return &replay->tensors[id];
}

/* The call of a record event, with live ids for its inputs. */
static Call replay_call(const Replay* replay, const Event* event) {
  Call call = decode_call(event->words, event->count);
  for (int32_t i = 0; i < call.input_count; i++) {
    call.operands[i].id = replay->tensors[call.operands[i].id].id;
  }
  return call;
}

static TfxStatus replay_create(Replay* replay, const Event* event) {
  const int32_t bytes = event->words[1];
  const TfxId id = tfx_tensor_create(bytes);
  if (id == 0) return TFX_OUT_OF_MEMORY;
  tfx_tensor_mark_constant(id);
  memcpy(tfx_tensor_data(id), event->words + 2, bytes);
  *traced_tensor(replay, event->words[0]) = (Value){id, TFX_BOOL, 1, {0}};
  return TFX_OK;
}

static TfxStatus replay_record(Replay* replay, const Event* event) {
  const Call traced = replay_call(replay, event);
  Call call = traced;
  TRY(record_call(&call));
  for (int32_t i = call.input_count; i < call.input_count + call.output_count; i++) {
    *traced_tensor(replay, traced.operands[i].id) = call.operands[i];
  }
  return TFX_OK;
}

/* The ids get a block of exactly their size, so that ASan sees a write past the last. */
static TfxStatus replay_program(Replay* replay, const Event* event) {
  const int32_t* words = event->words;
  const TfxId id = replay->tensors[*words++].id;
  const RecordedProgram* program = tfx_tensor_data(id);
  TfxId* ids = malloc(program->value_count * sizeof *ids);
  for (size_t i = 0; i < program->input_count; i++) ids[i] = replay->tensors[*words++].id;
  const TfxStatus status = tfx_replay(id, ids);
  for (size_t i = 0; status == TFX_OK && i < program->output_count; i++, words += 3) {
    *traced_tensor(replay, words[0]) =
        (Value){ids[program->input_count + i], words[1], 1, {words[2]}};
  }
  free(ids);
  return status;
}

TfxStatus replay_event(Replay* replay, const Event* event) {
  if (event->kind == EVENT_CREATE) return replay_create(replay, event);
  if (event->kind == EVENT_RECORD) return replay_record(replay, event);
  if (event->kind == EVENT_PROGRAM) return replay_program(replay, event);
  if (event->kind == EVENT_FLUSH) return tfx_flush();
  if (event->kind == EVENT_ADVANCE) {
    /* Far less than a slice, so that small jobs too are paused and resumed at many places. */
    tfx_advance(random_int(0, 20000));
    return TFX_OK;
  }
  const TfxId id = replay->tensors[event->words[0]].id;
  if (event->kind == EVENT_REQUEST) return tfx_tensor_request(id);
  if (event->kind == EVENT_READ) return tfx_tensor_data(id) ? TFX_OK : TFX_OUT_OF_MEMORY;
  tfx_tensor_release(id);
  return TFX_OK;
}

void replay_trace(const Trace* trace, void (*visit)(const Call* call)) {
  static Replay replay;
  for (const Event* event = trace->begin; event < trace->end; event = next_event(event)) {
    if (visit != NULL && event->kind == EVENT_RECORD) {
      const Call call = replay_call(&replay, event);
      visit(&call);
    }
    EXPECT_OK(replay_event(&replay, event));
    if (event->kind == EVENT_READ) read_tensor(&replay.tensors[event->words[0]]);
  }
  end_case();
}

void replay_traces(const SuiteOptions* options) {
  EXPECT(options->traces->count > 0, "there are no traces");
  for (size_t i = 0; i < options->traces->count; i++) {
    begin_case(options->traces->items[i].name, i);
    replay_trace(&options->traces->items[i], NULL);
  }
}
