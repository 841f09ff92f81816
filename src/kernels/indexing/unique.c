/* unique: x [outer, length, inner] -> for each of the `length` slices the number of its group,
 * for each group its first slice (padded with zeros), and the count of groups. Groups are
 * numbered in order of appearance. All NaNs are equal, and so are the two zeros. */
#include "kernels/kernels.h"
#include "kernels/scalars.h"

/* Each step of the hash is invertible, so two slices of one element collide only if they are equal.
 */
static uint32_t hash_slice(const Operand* x, size_t slice) {
  const size_t inner = x->dims[2], stride = x->dims[1] * inner;
  uint32_t hash = 0;
  for (size_t start = slice * inner; start < x->size; start += stride) {
    for (size_t at = start; at < start + inner; at++) {
      hash = (hash + (uint32_t)order_key(x->data, x->dtype, at)) * 0x9e3779b1u;
      hash = (hash ^ hash >> 15) * 0x85ebca6bu;
    }
  }
  return hash;
}

static bool same_slice(const Operand* x, size_t earlier, size_t later) {
  const size_t inner = x->dims[2], stride = x->dims[1] * inner, gap = (later - earlier) * inner;
  for (size_t start = earlier * inner; start < x->size; start += stride) {
    for (size_t at = start; at < start + inner; at++) {
      if (order_key(x->data, x->dtype, at) != order_key(x->data, x->dtype, at + gap)) return false;
    }
  }
  return true;
}

Status unique_check(const Node* node) {
  const Operand* x = &node->inputs[0];
  const Operand* out = node->outputs;
  WELL_FORMED(is_real(x) && x->rank == 3 && is_kind(&out[2], TFX_INT32, 0));
  WELL_FORMED(is_vector(&out[0], TFX_INT32, x->dims[1]));
  WELL_FORMED(is_vector(&out[1], TFX_INT32, x->dims[1]));
  return TFX_OK;
}

/* Groups count from one here, so an empty bucket is all zeros. */
typedef struct {
  uint32_t hash;
  int32_t group;
} Bucket;

/* The table uses open addressing, and is at most two thirds full. */
static uint64_t table_buckets(const Operand* x) {
  return (uint64_t)x->dims[1] + x->dims[1] / 2;
}

static void group_slices(const Task* task, size_t begin, size_t end) {
  (void)begin, (void)end;
  const Operand input = bound_input(task, 0), *x = &input;
  const size_t length = x->dims[1];
  const uint64_t buckets = table_buckets(x);
  Bucket* table = buffer_data(task, *(const Buffer*)task->args);
  int32_t *groups = output_data(task, 0), *firsts = output_data(task, 1);
  int32_t count = task->round == 0 ? 0 : *(int32_t*)output_data(task, 2);
  const Interval slices = round_part(task, length);
  for (size_t slice = slices.begin; slice < slices.end; slice++) {
    const uint32_t hash = hash_slice(x, slice);
    Bucket* bucket = table + (hash * buckets >> 32);
    for (; bucket->group != 0; bucket = bucket + 1 < table + buckets ? bucket + 1 : table) {
      if (bucket->hash != hash) continue;
      if (x->size <= length || same_slice(x, firsts[bucket->group - 1], slice)) break;
    }
    firsts[slice] = 0;
    if (bucket->group == 0) {
      firsts[count] = (int32_t)slice;
      *bucket = (Bucket){hash, ++count};
    }
    groups[slice] = bucket->group - 1;
  }
  *(int32_t*)output_data(task, 2) = count;
}

void unique_prepare(StepBuilder* step, const Node* node) {
  const Operand* x = node->inputs;
  const Buffer table = step_zeros(step, sizeof(Bucket) * table_buckets(x));
  step_add_rounds(step, group_slices, STEP_KEEP(step, table), 1, 30 * (uint64_t)x->size);
}
