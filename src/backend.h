/* The public interface of the runtime. One thread calls it, tfx_thread_main excepted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TFX_EXPORT(name) __attribute__((export_name(#name))) name

/* Names a tensor's storage. Zero is never a valid id. */
typedef uint32_t TfxId;

typedef enum { TFX_OK, TFX_BAD_INPUT, TFX_OUT_OF_MEMORY, TFX_UNFINISHED } TfxStatus;

/* bool takes one byte, 0 or 1. complex64 is an interleaved pair of floats. uint8 is a small way to
 * store int32 values, and only the ops that are marked TAKES_BYTES accept it. */
typedef enum { TFX_FLOAT32, TFX_INT32, TFX_BOOL, TFX_COMPLEX64, TFX_UINT8 } TfxDtype;

/* Each "%d" in the message stands for the next of the values. */
typedef struct {
  const char* message;
  int32_t values[5];
} TfxError;

/* The cause of the latest failure. */
const TfxError* TFX_EXPORT(tfx_error)(void);

/* Returns storage for the caller to fill before its first use, or 0 when memory runs out. */
TfxId TFX_EXPORT(tfx_tensor_create)(uint32_t bytes);

/* Says that a tensor is likely to serve many runs, as weights do. Of other tensors the cache
 * keeps no packed copies, unless they are small. */
void TFX_EXPORT(tfx_tensor_mark_constant)(TfxId id);

/* Begins a read that does not block: tfx_advance will work towards this tensor. If an earlier
 * attempt has failed, there will be another. */
TfxStatus TFX_EXPORT(tfx_tensor_request)(TfxId id);

/* Returns TFX_UNFINISHED while a tensor is pending, and the cause if computing it has failed. */
TfxStatus TFX_EXPORT(tfx_tensor_poll)(TfxId id);

/* Returns a tensor's values, computing them if they are pending, or NULL on failure. After a
 * failure every other tensor is whole, and the call can be made again. */
void* TFX_EXPORT(tfx_tensor_data)(TfxId id);

/* Gives up the caller's claim. Queued ops keep the values for as long as they need them. */
void TFX_EXPORT(tfx_tensor_release)(TfxId id);

/* Says that a variable is about to release its value. If the next call is tfx_tensor_succeed with
 * its new value, the old one is kept for as long as that is pending. */
void TFX_EXPORT(tfx_tensor_retire)(TfxId id);
void TFX_EXPORT(tfx_tensor_succeed)(TfxId id);

/* If computing a variable's value has failed, claims and returns its latest former value of which
 * that is not so. Otherwise returns 0. */
TfxId TFX_EXPORT(tfx_tensor_claim_former)(TfxId id);

/* Returns room for a record of that many words, valid until the next call, or NULL. */
int32_t* TFX_EXPORT(tfx_record_buffer)(uint32_t words);

/* Checks one op and queues it. Any sequence of words gives a result or a status.
 *
 *   record  = op, input count, output count, inputs..., outputs..., parameters...
 *   operand = id, dtype, rank, dimensions...
 *
 * The upper 16 bits of `op` may hold a label, which a timed plan shows as "@" and its number.
 * On success each output's id word holds a new tensor, which the caller must release. An input that
 * could not be computed before is tried again first. */
TfxStatus TFX_EXPORT(tfx_record)(int32_t* words, uint32_t count);

/* Checks one op as tfx_record does, and queues nothing. Only the inputs whose values are checked
 * need an id. A reindex may go without that too, which leaves its indices unchecked. */
TfxStatus TFX_EXPORT(tfx_check)(const int32_t* words, uint32_t count);

/* Queues a program: the words of a tensor that holds many records. They are not checked again, so
 * tfx_record or tfx_check must have accepted each one, with the same values in the inputs that it
 * checks. Only a reindex is safe with other values.
 *
 *   program = input count, output count, value count, (record length, record)...
 *
 * Each id word is the number of a value: the inputs come first, then the outputs, then the
 * temporaries. `ids` has room for all the values, and starts with the ids of the inputs. On success
 * those of the outputs follow, which the caller must release. */
TfxStatus TFX_EXPORT(tfx_replay)(TfxId program, TfxId* ids);

/* A bit for each input of an op whose values tfx_record checks. */
uint32_t TFX_EXPORT(tfx_checked_inputs)(uint32_t op);

/* Keeps pending work within its bound, by running the oldest. To be called before each op or
 * replay, saying whether it begins a call: ops that belong together, as a model's do, and that the
 * bound cuts in two only as a last resort. */
void TFX_EXPORT(tfx_before_op)(bool begins_call);

/* Computes every pending tensor but those that have failed before. Reports only a new failure. */
TfxStatus TFX_EXPORT(tfx_flush)(void);

/* Runs pending work, that of requested tensors first, for at most about this many cycles. Returns
 * TFX_UNFINISHED if any is left. The workers then go on, and any other function may be called. A
 * failure is left for tfx_tensor_poll to report. */
TfxStatus TFX_EXPORT(tfx_advance)(uint32_t cycles);

typedef enum {
  TFX_SPLIT_EVERY_OP, /* Split work over threads however small it is. */
  TFX_LARGE_TILES,    /* The engine keeps fifteen vectors in registers across a loop. */
  TFX_TILE_WIDTH,     /* A TfxTileWidth. */
  TFX_DESCRIBE_PLANS, /* Keep text for tfx_take_plan_text, in this TfxPlanDetail. */
  TFX_COMPUTE_UNREAD, /* Compute also the results that are released before anything reads them. */
  TFX_FAIL_ALLOCATION /* Fail the nth allocation from now, once. Zero disarms. */
} TfxOption;

/* Whether tiles are 256 bits wide. By default a timing decides. */
typedef enum { TFX_TIMED_WIDTH, TFX_NARROW_WIDTH, TFX_WIDE_WIDTH } TfxTileWidth;

typedef enum {
  TFX_NO_PLANS,
  TFX_TAKEN_PATHS,
  TFX_ALL_CHOICES, /* Also the rules that applied, and the paths that were passed over. */
  TFX_TIMED_STEPS  /* The taken paths when a run has ended, with the time and rate of each step. */
} TfxPlanDetail;

void TFX_EXPORT(tfx_set_option)(TfxOption option, uint32_t value);

/* For tests and benchmarks. In a list such as "+winograd -unrolled", a plus forces a path wherever
 * it applies, and a minus turns a path or a planner rule off. */
void TFX_EXPORT(tfx_set_switches)(const char* text);

typedef enum {
  TFX_TENSOR_BYTES,
  TFX_PEAK_TENSOR_BYTES, /* Since it was last asked for. */
  TFX_CACHE_BYTES,
  TFX_PENDING_OPS,
  TFX_LONGEST_RANGE, /* In estimated cycles, of the plans made since it was last asked for. */
  TFX_BACKLOG_TURNS  /* How often the caller has queued more and advanced since the oldest work. */
} TfxStatistic;

uint32_t TFX_EXPORT(tfx_statistic)(TfxStatistic statistic);

/* Describes the plans that ran since the last call, one step a line. A zero byte ends each line,
 * and an empty line ends the text. */
const char* TFX_EXPORT(tfx_take_plan_text)(void);

/* Drops every tensor, queued op and cache entry. */
void TFX_EXPORT(tfx_reset)(void);

bool TFX_EXPORT(tfx_uses_relaxed_simd)(void);

/* The rest needs a shared memory. The host makes the workers: each instantiates the module on the
 * same memory, moves its stack pointer, and stays in tfx_thread_main. */

/* Splits work over `count` threads from now on, of which the caller is number 0. Called once.
 * `may_block` is false where the caller must not sleep, as on a browser's main thread. */
TfxStatus TFX_EXPORT(tfx_threads_start)(uint32_t count, bool may_block);

/* The first value of a worker's stack pointer. */
void* TFX_EXPORT(tfx_thread_stack)(uint32_t thread);

/* Serves the pool until tfx_threads_stop, and returns false. Returns true when the memory has
 * grown: the worker must then call it again at once, in a new instance. */
bool TFX_EXPORT(tfx_thread_main)(uint32_t thread);

/* Called by a worker that trapped, so that the caller traps too rather than wait for ever. */
void TFX_EXPORT(tfx_thread_trapped)(void);

void TFX_EXPORT(tfx_threads_stop)(void);
