/* reduce(x), of float32 or int32, and chain_reduce.
 *
 * Neighbouring axes merge, and each pass shortens one run of reduced axes. A long run is cut into
 * chunks whose results the next pass reduces, so a sum's error grows only with its logarithm, and
 * threads share even a single row. */
#include <float.h>
#include <math.h>

#include "ir/fused.h"
#include "kernels/elementwise/program.h"
#include "kernels/reductions/reduce_loops.h"
#include "kernels/scalars.h"

/* In each chunk, a lane adds up 32 terms. */
enum { ROW_CHUNK = 512, COLUMN_CHUNK = 32, STRIP_COLUMNS = 1024 };

/* Past both, a pass down the columns waits for memory unless it reads its rows in order first. */
enum { LONGEST_SHORT_ROW = 32, MOST_CACHED_TERMS = 1 << 22 };

/* A chain makes this many terms at a time, or one chunk if that is more. */
enum { BLOCK_TERMS = 2048 };

/* What a pass reads: a buffer, or the results of a program, which each thread makes in `block`. */
typedef struct {
  Buffer buffer;
  const Program* program;
  ThreadBuffer block;
} Terms;

static const Operand* terms_of(const Node* node) {
  return node->op == OP_reduce ? node->inputs : ((const ChainReduceNode*)node)->terms;
}

static bool is_reduced(const Node* node, int32_t axis) {
  return (uint32_t)PARAMS(node, ReduceParams)->axes >> axis & 1;
}

Status reduce_check(const Node* node) {
  const Operand *x = node->inputs, *out = node->outputs;
  WELL_FORMED(HAS_PARAMS(node, ReduceParams));
  const uint32_t reduction = PARAMS(node, ReduceParams)->reduction;
  WELL_FORMED(reduction <= REDUCTION_MEAN);
  WELL_FORMED(x->dtype == TFX_FLOAT32 || (x->dtype == TFX_INT32 && reduction != REDUCTION_MEAN));
  size_t kept = 1;
  COMPACT_LOOP
  for (int32_t axis = 0; axis < x->rank; axis++) kept *= is_reduced(node, axis) ? 1 : x->dims[axis];
  WELL_FORMED(out->dtype == x->dtype && out->size == kept);
  return TFX_OK;
}

/* Turns [outer, length, inner] into [outer, chunks, inner]. */
typedef struct {
  FoldLoop loop;
  Terms from;
  Buffer to;
  AxisView view;
  size_t chunk, chunks;
  float scale;
} Pass;

/* How many of `count` groups of `size` terms can be folded in one call. */
static size_t groups_at_once(const Pass* pass, size_t count, size_t size) {
  return pass->from.program != NULL ? min_size(count, divide_up(BLOCK_TERMS, size)) : count;
}

/* Folds `rows` rows of the block's columns, from the term `start` on. */
static void fold_block(const Task* task, FoldBlock block, size_t start, size_t rows) {
  const Pass* pass = task->args;
  const Program* program = pass->from.program;
  if (program == NULL) {
    block.from = (const int32_t*)buffer_data(task, pass->from.buffer) + start;
  } else {
    int32_t* terms = thread_data(task, pass->from.block);
    const size_t run = block.columns == block.stride ? rows : 1;
    for (size_t row = 0; row < rows; row += run) {
      program_run(task, program, start + row * block.stride, run * block.columns, NULL,
                  terms + row * block.columns);
    }
    block.from = terms;
    block.stride = block.columns;
  }
  pass->loop(&block);
}

/* An item is one chunk of one row. */
static void fold_rows(const Task* task, size_t begin, size_t end) {
  const Pass* pass = task->args;
  const size_t length = pass->view.length;
  int32_t* to = buffer_data(task, pass->to);
  FoldBlock block = {.stride = length, .scale = pass->scale};
  for (size_t item = begin; item < end; item += block.rows) {
    const size_t row = item / pass->chunks, first = item % pass->chunks * pass->chunk;
    block.to = to + item;
    block.rows = pass->chunks == 1 ? groups_at_once(pass, end - item, length) : 1;
    block.columns = min_size(pass->chunk, length - first);
    fold_block(task, block, row * length + first, block.rows);
  }
}

/* An item is one strip of columns in one chunk. Whole chunks of one size share a call. */
static void fold_columns(const Task* task, size_t begin, size_t end) {
  const Pass* pass = task->args;
  const size_t length = pass->view.length, inner = pass->view.inner;
  const size_t strips = divide_up(inner, STRIP_COLUMNS);
  int32_t* to = buffer_data(task, pass->to);
  FoldBlock block = {.stride = inner, .scale = pass->scale};
  block.fetches_first = pass->from.program == NULL && inner > LONGEST_SHORT_ROW &&
                        pass->view.outer * length * inner > MOST_CACHED_TERMS;
  for (size_t item = begin; item < end; item += block.matrices) {
    const size_t column = item % strips * STRIP_COLUMNS, out_row = item / strips;
    const size_t first = out_row % pass->chunks * pass->chunk, outer = out_row / pass->chunks;
    block.to = to + out_row * inner + column;
    block.rows = min_size(pass->chunk, length - first);
    block.columns = min_size(STRIP_COLUMNS, inner - column);
    const size_t alike = pass->chunks == 1 ? end - item : (length - first) / block.rows;
    block.matrices =
        strips == 1 ? groups_at_once(pass, min_size(alike, end - item), block.rows * inner) : 1;
    fold_block(task, block, (outer * length + first) * inner + column, block.matrices * block.rows);
  }
}

static void add_pass(StepBuilder* step, Pass pass, Fold fold) {
  const AxisView view = pass.view;
  const bool along_rows = view.inner == 1;
  pass.loop = along_rows ? fold_loops[fold].along_rows : fold_loops[fold].down_columns;
  const size_t items = view.outer * pass.chunks * divide_up(view.inner, STRIP_COLUMNS);
  const uint64_t terms =
      (uint64_t)min_size(pass.chunk, view.length) * min_size(view.inner, STRIP_COLUMNS);
  if (pass.from.program != NULL) {
    pass.from.block = step_thread_scratch(step, (BLOCK_TERMS + terms) * sizeof(float));
  }
  step_add(step, along_rows ? fold_rows : fold_columns, STEP_KEEP(step, pass), items,
           1 + terms / LANES + terms * program_cycles(pass.from.program) / 2);
}

/* The lengths of alternating runs of kept and reduced axes. The odd ones are reduced. */
typedef struct {
  size_t count;
  size_t lengths[MAX_RANK + 2];
} Runs;

static Runs merge_runs(const Node* node) {
  const Operand* x = terms_of(node);
  if (x->size == 0) return (Runs){2, {node->outputs->size, 0}};
  Runs runs = {1, {1, 1}};
  COMPACT_LOOP
  for (int32_t axis = 0; axis < x->rank; axis++) {
    if (x->dims[axis] == 1) continue;
    if (is_reduced(node, axis) == (runs.count % 2 == 1)) runs.lengths[runs.count++] = 1;
    runs.lengths[runs.count - 1] *= x->dims[axis];
  }
  runs.count = max_size(runs.count, 2);
  return runs;
}

/* The longest reduced run, which leaves the least for later passes. */
static size_t longest_run(const Runs* runs) {
  size_t longest = 1;
  COMPACT_LOOP
  for (size_t run = 3; run < runs->count; run += 2) {
    if (runs->lengths[run] > runs->lengths[longest]) longest = run;
  }
  return longest;
}

static void plan_pass(Pass* pass, Runs* runs, Fold fold) {
  const size_t chosen = longest_run(runs);
  AxisView view = {1, runs->lengths[chosen], 1};
  COMPACT_LOOP
  for (size_t run = 0; run < runs->count; run++) {
    if (run < chosen) view.outer *= runs->lengths[run];
    if (run > chosen) view.inner *= runs->lengths[run];
  }
  pass->view = view;
  pass->chunk = fold == FOLD_PRODUCT ? INT32_MAX : view.inner == 1 ? ROW_CHUNK : COLUMN_CHUNK;
  pass->chunks = max_size(1, divide_up(view.length, pass->chunk));
  runs->lengths[chosen] = pass->chunks;
}

static void fold_axes(StepBuilder* step, Terms terms, Runs runs, Fold fold, float scale,
                      Buffer result) {
  const Node* node = step->node;
  Pass pass = {.from = terms, .scale = scale};
  for (bool is_last = false; !is_last; pass.from = (Terms){.buffer = pass.to}, pass.scale = 1) {
    plan_pass(&pass, &runs, fold);
    const uint64_t size = pass.view.outer * pass.chunks * pass.view.inner;
    is_last = size == node->outputs->size;
    pass.to = is_last ? result : step_scratch(step, size * sizeof(int32_t));
    if (fold == FOLD_PRODUCT) {
      product_prepare(step, pass.view, pass.from.buffer, pass.to);
    } else {
      add_pass(step, pass, fold);
    }
  }
}

typedef struct {
  Runs runs;
  Buffer overflowed, strayed; /* Flags */
  Buffer second;              /* The results of a second reduction. */
  float terms, scale;
} Mean;

/* The offset of a result's first term. */
static size_t first_term(const Runs* runs, size_t result) {
  size_t offset = 0, stride = 1;
  COMPACT_LOOP
  for (size_t run = runs->count; run-- > 0; stride *= runs->lengths[run]) {
    if (run % 2 == 1) continue;
    offset += result % runs->lengths[run] * stride;
    result /= runs->lengths[run];
  }
  return offset;
}

static void divide_sums(const Task* task, size_t begin, size_t end) {
  const Mean* mean = task->args;
  const float terms = mean->terms;
  float* out = output_data(task, 0);
  Flag overflowed = false;
  for (size_t i = begin; i < end; i++) {
    overflowed |= !isfinite(out[i]);
    out[i] /= terms;
  }
  if (overflowed) *(Flag*)buffer_data(task, mean->overflowed) = true;
}

/* Looks for a mean that is just beside its first term, where the last term is the same. */
static void find_strays(const Task* task, size_t begin, size_t end) {
  const Mean* mean = task->args;
  const Runs* runs = &mean->runs;
  /* Along the innermost kept run, the results' first terms lie evenly apart. */
  const size_t line = runs->lengths[(runs->count - 1) & ~1];
  const size_t stride = runs->count % 2 == 0 ? runs->lengths[runs->count - 1] : 1;
  const size_t to_last =
      task->node->inputs->size - 1 - first_term(runs, task->node->outputs->size - 1);
  const float* out = output_data(task, 0);
  Flag strayed = false;
  for (size_t i = begin; i < end;) {
    const float* first = (const float*)input_data(task, 0) + first_term(runs, i);
    for (const size_t stop = min_size(end, i - i % line + line); i < stop; i++, first += stride) {
      if (nearly_equals(out[i], *first)) strayed |= *first == first[to_last];
    }
  }
  if (strayed) *(Flag*)buffer_data(task, mean->strayed) = true;
}

static void divide_scaled_sums(const Task* task, size_t begin, size_t end) {
  const Mean* mean = task->args;
  const float* sums = buffer_data(task, mean->second);
  float* out = output_data(task, 0);
  for (size_t i = begin; i < end; i++) {
    if (isfinite(out[i])) continue;
    out[i] = sums[i] / (mean->terms * mean->scale);
    /* Rounding alone can carry a mean of finite values past the largest one. */
    if (isfinite(sums[i]) && isinf(out[i])) out[i] = copysignf(FLT_MAX, out[i]);
  }
}

static void lower_to_maxima(const Task* task, size_t begin, size_t end) {
  const float* maxima = buffer_data(task, ((const Mean*)task->args)->second);
  float* out = output_data(task, 0);
  COMPACT_LOOP
  for (size_t i = begin; i < end; i++) out[i] = out[i] > maxima[i] ? maxima[i] : out[i];
}

static void raise_to_minima(const Task* task, size_t begin, size_t end) {
  const float* minima = buffer_data(task, ((const Mean*)task->args)->second);
  float* out = output_data(task, 0);
  COMPACT_LOOP
  for (size_t i = begin; i < end; i++) out[i] = out[i] < minima[i] ? minima[i] : out[i];
}

static void prepare_mean(StepBuilder* step, Terms terms, Runs runs) {
  const Operand* out = step->node->outputs;
  const size_t count = terms_of(step->node)->size / out->size;
  const Buffer flags = step_zeros(step, 2 * sizeof(Flag));
  Mean mean = {.runs = runs,
               .overflowed = flags,
               .strayed = buffer_plus(flags, sizeof(Flag)),
               .second = step_scratch(step, operand_bytes(out)),
               .terms = count,
               .scale = 0.5f};
  for (size_t covered = 1; covered < count; covered *= 2) mean.scale /= 2;
  const void* args = STEP_KEEP(step, mean);
  fold_axes(step, terms, runs, FOLD_SUM, 1, out->buffer);
  step_add(step, divide_sums, args, out->size, 1);

  /* A plain sum keeps tiny terms, but huge ones overflow it. Only then are the terms added again,
   * scaled by a power of two, to replace the means that are not finite. */
  step->condition = (Condition){mean.overflowed, true};
  fold_axes(step, terms, runs, FOLD_SUM, mean.scale, mean.second);
  step_add(step, divide_scaled_sums, args, out->size, 2);
  if (terms.program != NULL || count < 3) return;

  /* Where terms seem equal and their mean is not, each mean is brought within its terms' range. */
  step->condition = (Condition){0};
  step_add(step, find_strays, args, out->size, 2);
  step->condition = (Condition){mean.strayed, true};
  fold_axes(step, terms, runs, FOLD_MAX, 1, mean.second);
  step_add(step, lower_to_maxima, args, out->size, 2);
  fold_axes(step, terms, runs, FOLD_MIN, 1, mean.second);
  step_add(step, raise_to_minima, args, out->size, 2);
}

static void prepare_reduction(StepBuilder* step, const Node* node, Terms terms) {
  const Reduction reduction = PARAMS(node, ReduceParams)->reduction;
  if (reduction == REDUCTION_MEAN) {
    prepare_mean(step, terms, merge_runs(node));
  } else {
    const Fold first = node->outputs->dtype == TFX_FLOAT32 ? FOLD_SUM : FOLD_INT_SUM;
    fold_axes(step, terms, merge_runs(node), first + reduction, 1, node->outputs->buffer);
  }
}

void reduce_prepare(StepBuilder* step, const Node* node) {
  prepare_reduction(step, node, (Terms){.buffer = node->inputs->buffer});
}

void chain_reduce_prepare(StepBuilder* step, const Node* node) {
  const Node* chain = ((const ChainReduceNode*)node)->chain;
  Instruction only;
  const Program* program = program_prepare(step, chain, expression_of(chain, &only), 0);
  if (program != NULL) prepare_reduction(step, node, (Terms){.program = program});
}
