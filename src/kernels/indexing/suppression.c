/* non_max_suppression: boxes [n, 4], scores [n] -> indices [most], scores [most], count [].
 * The first two are padded with zeros. Overlaps and scores are computed in float64, so that a close
 * call goes as it does in JavaScript. */
#include <math.h>

#include "kernels/kernels.h"
#include "kernels/scalars.h"
#include "kernels/simd.h"

enum { CANDIDATE_CYCLES = 100, OVERLAP_CYCLES = 4 };

typedef struct {
  double score;
  int32_t index;
  uint32_t compared; /* How many of the selected boxes have had their effect on the score. */
} Candidate;

/* Without branches, which half of all comparisons would mispredict. */
ALWAYS_INLINE bool precedes(Candidate a, Candidate b) {
  return (a.score > b.score) | ((a.score == b.score) & (a.index < b.index));
}

static void sift_up(Candidate* heap, size_t at, Candidate moving) {
  for (; at > 0 && precedes(moving, heap[(at - 1) / 2]); at = (at - 1) / 2) {
    heap[at] = heap[(at - 1) / 2];
  }
  heap[at] = moving;
}

static void sift_down(Candidate* heap, size_t count) {
  const Candidate moving = heap[0];
  size_t at = 0;
  for (size_t child; (child = 2 * at + 1) < count; at = child) {
    if (child + 1 < count) child += precedes(heap[child + 1], heap[child]);
    if (!precedes(heap[child], moving)) break;
    heap[at] = heap[child];
  }
  heap[at] = moving;
}

/* A box as (top, left, -bottom, -right), whichever two corners name it. In this form an
 * intersection is a maximum. A NaN anywhere spreads to every lane. */
static v128_t edges_of(const float* box) {
  const v128_t corners = wasm_v128_load(box);
  const v128_t swapped = wasm_i64x2_shuffle(corners, corners, 1, 0);
  if (wasm_v128_any_true(wasm_f32x4_ne(corners, corners))) return wasm_f32x4_splat(NAN);
  const v128_t low = wasm_f32x4_pmin(corners, swapped);
  const v128_t high = wasm_f32x4_pmax(corners, swapped);
  return wasm_i64x2_shuffle(low, wasm_f32x4_neg(high), 0, 2);
}

static double area_of(v128_t edges) {
  const v128_t low = wasm_f64x2_promote_low_f32x4(edges);
  const v128_t negated_high = wasm_f64x2_promote_low_f32x4(wasm_i64x2_shuffle(edges, edges, 1, 1));
  const v128_t sides =
      wasm_f64x2_pmax(wasm_f64x2_neg(wasm_f64x2_add(low, negated_high)), wasm_f64x2_splat(0));
  return wasm_f64x2_extract_lane(sides, 0) * wasm_f64x2_extract_lane(sides, 1);
}

static double intersection_over_union(v128_t a, v128_t b) {
  const v128_t far_edges = wasm_f32x4_neg(wasm_i64x2_shuffle(a, a, 1, 0));
  if (wasm_v128_any_true(wasm_f32x4_ge(b, far_edges))) return 0;
  const double area_a = area_of(a), area_b = area_of(b);
  if (area_a == 0 || area_b == 0) return 0;
  const double shared = area_of(wasm_f32x4_pmax(a, b));
  return shared / (area_a + area_b - shared);
}

typedef struct {
  double overlap_threshold;
  double score_threshold;
  double decay; /* An overlap scales a score by exp(decay * overlap^2). */
  v128_t* edges;
  size_t count;
} Selection;

/* exp(x) for x up to 0, in doubles as on cpu. libm's would add a 2 KB table to the download. */
static double decayed(double x) {
  enum { TERMS = 13, UNDERFLOW = -746 };
  const double ln2 = 0.6931471805599453;
  if (!(x > UNDERFLOW)) return isnan(x) ? x : 0;
  const double twos = rint(x / ln2), rest = x - twos * ln2;
  double series = 1;
  for (int term = TERMS; term > 0; term--) series = 1 + series * (rest / term);
  return scalbn(series, (int)twos);
}

/* The score that the selected boxes leave to a candidate, or NaN if they rule it out. The latest
 * come first, as they are the likeliest to overlap. */
static double remaining_score(const Selection* selection, Candidate candidate, v128_t edges) {
  double score = candidate.score;
  for (size_t other = selection->count; other > candidate.compared; other--) {
    const double overlap = intersection_over_union(edges, selection->edges[other - 1]);
    if (overlap >= selection->overlap_threshold) return NAN;
    const double exponent = selection->decay * overlap * overlap;
    if (exponent == 0) continue;
    score *= isnan(overlap) ? 0 : decayed(exponent);
    if (score <= selection->score_threshold) return NAN;
  }
  return score;
}

Status non_max_suppression_check(const Node* node) {
  const Operand* boxes = &node->inputs[0];
  const Operand* out = node->outputs;
  WELL_FORMED(HAS_PARAMS(node, NonMaxSuppressionParams) && is_kind(boxes, TFX_FLOAT32, 2));
  REQUIRE(boxes->dims[1] == 4, "boxes must have 4 columns, but have %d", boxes->dims[1]);
  REQUIRE(is_vector(&node->inputs[1], TFX_FLOAT32, boxes->dims[0]),
          "scores must be a vector with one value for each of the %d boxes", boxes->dims[0]);
  WELL_FORMED(is_kind(&out[0], TFX_INT32, 1) && is_vector(&out[1], TFX_FLOAT32, out[0].size));
  WELL_FORMED(is_kind(&out[2], TFX_INT32, 0));
  return TFX_OK;
}

/* What lasts from one round to the next. It starts as zeros. */
typedef struct {
  Flag is_complete;
  size_t waiting, selected;
} Progress;

typedef struct {
  Buffer progress, edges, heap;
} Suppression;

static void list_candidates(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const Suppression* job = task->args;
  const double threshold = PARAMS(task->node, NonMaxSuppressionParams)->score_threshold;
  const float* scores = input_data(task, 1);
  Progress* progress = buffer_data(task, job->progress);
  Candidate* heap = buffer_data(task, job->heap);
  const Interval boxes = round_part(task, task->node->inputs[1].size);
  for (size_t index = boxes.begin; index < boxes.end; index++) {
    if (scores[index] > threshold)
      sift_up(heap, progress->waiting++, (Candidate){scores[index], (int32_t)index, 0});
  }
}

/* How long it takes depends on the boxes, so each round does a set amount of work. */
static void select_boxes(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const Suppression* job = task->args;
  const NonMaxSuppressionParams* params = PARAMS(task->node, NonMaxSuppressionParams);
  Progress* progress = buffer_data(task, job->progress);
  Selection selection = {
      .overlap_threshold = params->overlap_threshold,
      .score_threshold = params->score_threshold,
      .decay = params->sigma > 0 ? -0.5 / params->sigma : 0,
      .edges = buffer_data(task, job->edges),
      .count = progress->selected,
  };
  Candidate* heap = buffer_data(task, job->heap);
  const float* boxes = input_data(task, 0);
  int32_t* indices = output_data(task, 0);
  float* scores = output_data(task, 1);
  for (uint64_t cycles = 0; cycles < LONGEST_RANGE_CYCLES || is_last_round(task);) {
    progress->is_complete = progress->waiting == 0 || selection.count == task->node->outputs->size;
    if (progress->is_complete) break;
    const Candidate best = heap[0];
    cycles += CANDIDATE_CYCLES + (uint64_t)OVERLAP_CYCLES * (selection.count - best.compared);
    const v128_t edges = edges_of(boxes + 4 * (size_t)best.index);
    const double score = remaining_score(&selection, best, edges);
    if (score == best.score) {
      indices[selection.count] = best.index;
      scores[selection.count] = (float)score;
      selection.edges[selection.count++] = edges;
    }
    const bool is_settled = score == best.score || isnan(score);
    heap[0] =
        is_settled ? heap[--progress->waiting] : (Candidate){score, best.index, selection.count};
    sift_down(heap, progress->waiting);
  }
  *(int32_t*)output_data(task, 2) = (int32_t)(progress->selected = selection.count);
}

void non_max_suppression_prepare(StepBuilder* step, const Node* node) {
  const uint64_t boxes = node->inputs[1].size, most = min_size(boxes, node->outputs[0].size);
  const Suppression job = {step_zeros(step, sizeof(Progress)),
                           step_scratch(step, sizeof(v128_t) * most),
                           step_scratch(step, sizeof(Candidate) * boxes)};
  const void* args = STEP_KEEP(step, job);
  for (size_t i = 0; i < 2; i++)
    step_clear(step, node->outputs[i].buffer, operand_bytes(&node->outputs[i]));
  step_add_rounds(step, list_candidates, args, 1, 20 * boxes);
  step->condition = (Condition){job.progress, false};
  step_add_rounds(step, select_boxes, args, 1, boxes * (CANDIDATE_CYCLES + OVERLAP_CYCLES * most));
}
