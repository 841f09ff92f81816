/* top_k: x [rows, length] -> values [rows, k], indices [rows, k], largest first.
 * Ties go to the lower index, and NaN ranks last. */

#include "kernels/kernels.h"
#include "kernels/scalars.h"
#include "kernels/simd.h"

/* An element's key above the complement of its index: the larger entry always ranks first. */
typedef int64_t Entry;

static Entry entry_of(int32_t key, size_t index) {
  return (Entry)((uint64_t)key << 32 | ~(uint32_t)index);
}

static size_t index_of(Entry entry) {
  return ~(uint32_t)entry;
}

static void merge(const Entry* from, Interval left, Interval right, Entry* to) {
  while (left.begin < left.end && right.begin < right.end) {
    const bool take_right = from[right.begin] > from[left.begin];
    *to++ = take_right ? from[right.begin] : from[left.begin];
    right.begin += take_right;
    left.begin += !take_right;
  }
  while (left.begin < left.end) *to++ = from[left.begin++];
  while (right.begin < right.end) *to++ = from[right.begin++];
}

typedef struct {
  Entry* entries;
  Entry* spare;
  size_t count;
  Entry bar;
} Shortlist;

/* A merge sort, largest first. */
static void sort(Shortlist* list) {
  for (size_t run = 1; run < list->count; run *= 2) {
    for (size_t start = 0; start < list->count; start += 2 * run) {
      const size_t end = start + min_size(2 * run, list->count - start);
      const size_t middle = min_size(start + run, end);
      merge(list->entries, (Interval){start, middle}, (Interval){middle, end}, list->spare + start);
    }
    *list = (Shortlist){list->spare, list->entries, list->count, list->bar};
  }
}

/* A bit for each of four floats that ranks below the bar. A NaN is left to the exact comparison. */
ALWAYS_INLINE uint32_t losers(const float* from, v128_t bars, bool ties_lose) {
  const v128_t x = wasm_v128_load(from);
  return wasm_i32x4_bitmask(ties_lose ? wasm_f32x4_le(x, bars) : wasm_f32x4_lt(x, bars));
}

/* Returns the first index whose float may beat the bar, or one from `end` on. */
ALWAYS_INLINE size_t skip_losers(const float* row, size_t index, size_t end, v128_t bars,
                                 bool ties_lose) {
  NO_UNROLL
  for (; index < end; index += 2 * LANES) {
    const uint32_t bits = losers(row + index, bars, ties_lose) |
                          losers(row + index + LANES, bars, ties_lose) << LANES;
    if (bits != 0xff) return index + __builtin_ctz(~bits);
  }
  return index;
}

/* Whenever the list fills with 2k entries it keeps the best k, and the last of those is the bar
 * that later elements must pass. That bounds the work by O(length log k). */
static void offer_block(Shortlist* list, const void* row, TfxDtype dtype, size_t index, size_t end,
                        size_t k) {
  for (; index < end; index++) {
    if (dtype == TFX_FLOAT32 && list->bar != INT64_MIN) {
      const size_t bar = index_of(list->bar);
      const v128_t bars = wasm_v128_load32_splat((const float*)row + bar);
      index = index > bar ? skip_losers(row, index, end, bars, true)
                          : skip_losers(row, index, end, bars, false);
      if (index >= end) return;
    }
    const Entry entry = entry_of(order_key(row, dtype, index), index);
    if (entry < list->bar) continue;
    if (list->count == 2 * k) {
      sort(list);
      list->count = k;
      list->bar = list->entries[k - 1];
    }
    list->entries[list->count++] = entry;
  }
}

/* If a rising row were read in order, every element would pass the bar. Its blocks are therefore
 * visited in steps of the golden ratio, which spreads them evenly and so raises the bar early. */
static void shortlist(Shortlist* list, const void* row, TfxDtype dtype, Interval part, size_t k) {
  const size_t length = part.end - part.begin;
  enum { SHORTEST_BLOCK = 64, LONGEST_BLOCK = 1024, ENOUGH_BLOCKS = 256 };
  size_t block = SHORTEST_BLOCK;
  while (block < LONGEST_BLOCK && block * ENOUGH_BLOCKS < length) block *= 2;
  size_t places = 1;
  while (places * block < length) places *= 2;
  /* An odd stride reaches each of a power of two of places once. */
  const size_t stride = (places * 633 / 1024) | 1;
  for (size_t visit = 0; visit < places; visit++) {
    const size_t first = part.begin + (visit * stride & (places - 1)) * block;
    offer_block(list, row, dtype, first, min_size(first + block, part.end), k);
  }
  sort(list);
}

/* A long row is cut into pieces. Each gets a list of its own, and the lists are merged in pairs. */
typedef struct {
  ThreadBuffer entries, spare;
  size_t pieces;
  size_t listed; /* Entries for each piece. One that is too short is filled up with the least. */
  size_t run;    /* How many pieces each sorted list covers. It has their room. */
  Buffer lists, merged;
} TopK;

static const void* row_of(const Task* task, size_t row) {
  const Operand* x = &task->node->inputs[0];
  return (const char*)input_data(task, 0) + row * x->dims[1] * dtype_bytes(x->dtype);
}

static void write_ranks(const Task* task, size_t row, const Entry* entries, Interval ranks) {
  const Operand* values = &task->node->outputs[0];
  const void* from = row_of(task, row);
  void* out = output_data(task, 0);
  int32_t* indices = output_data(task, 1);
  for (size_t rank = ranks.begin; rank < ranks.end; rank++) {
    const size_t index = index_of(entries[rank]), at = row * values->dims[1] + rank;
    indices[at] = (int32_t)index;
    if (values->dtype == TFX_BOOL) {
      ((uint8_t*)out)[at] = ((const uint8_t*)from)[index];
    } else {
      ((uint32_t*)out)[at] = ((const uint32_t*)from)[index];
    }
  }
}

static void rank_pieces(const Task* task, size_t begin, size_t end) {
  const TopK* job = task->args;
  const Operand* x = &task->node->inputs[0];
  for (size_t item = begin; item < end; item++) {
    const size_t row = item / job->pieces;
    Shortlist list = {thread_data(task, job->entries), thread_data(task, job->spare), 0, INT64_MIN};
    shortlist(&list, row_of(task, row), x->dtype,
              part_of(x->dims[1], item % job->pieces, job->pieces), job->listed);
    if (job->pieces == 1) {
      write_ranks(task, row, list.entries, (Interval){0, job->listed});
      continue;
    }
    Entry* to = (Entry*)buffer_data(task, job->lists) + item * job->listed;
    for (size_t i = 0; i < job->listed; i++) to[i] = i < list.count ? list.entries[i] : INT64_MIN;
  }
}

/* How many of the first `rank` entries of two merged lists come from the left one. */
static size_t taken_from_left(const Entry* from, Interval left, Interval right, size_t rank) {
  size_t low = rank - min_size(rank, right.end - right.begin);
  for (size_t high = min_size(rank, left.end - left.begin); low < high;) {
    const size_t middle = (low + high) / 2;
    if (from[right.begin + rank - middle - 1] > from[left.begin + middle]) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

/* An item fills one piece's room. The last pass writes the results as well. */
static void merge_lists(const Task* task, size_t begin, size_t end) {
  const TopK* job = task->args;
  const size_t k = task->node->outputs->dims[1], row_room = job->pieces * job->listed;
  for (size_t item = begin; item < end; item++) {
    const size_t row = item / job->pieces, piece = item % job->pieces;
    const size_t start = (piece - piece % (2 * job->run)) * job->listed;
    const size_t first = piece * job->listed - start, last = min_size(first + job->listed, k);
    if (first >= k) continue;
    const size_t middle = min_size(start + job->run * job->listed, row_room);
    const size_t kept = min_size(job->run * job->listed, k);
    const Interval left = {start, min_size(start + kept, row_room)};
    const Interval right = {middle, min_size(middle + kept, row_room)};
    const Entry* from = (const Entry*)buffer_data(task, job->lists) + row * row_room;
    Entry* to = (Entry*)buffer_data(task, job->merged) + row * row_room + start;
    const size_t before = taken_from_left(from, left, right, first);
    const size_t after = taken_from_left(from, left, right, last);
    merge(from, (Interval){start + before, start + after},
          (Interval){middle + first - before, middle + last - after}, to + first);
    if (2 * job->run >= job->pieces) write_ranks(task, row, to, (Interval){first, last});
  }
}

Status top_k_check(const Node* node) {
  const Operand* x = &node->inputs[0];
  const Operand* values = &node->outputs[0];
  const Operand* indices = &node->outputs[1];
  WELL_FORMED(is_real(x) && x->rank == 2 && is_kind(values, x->dtype, 2));
  WELL_FORMED(indices->dtype == TFX_INT32 && same_shape(values, indices));
  WELL_FORMED(values->dims[0] == x->dims[0]);
  REQUIRE(values->dims[1] <= x->dims[1], "k is %d, but the last dimension is only %d",
          values->dims[1], x->dims[1]);
  return TFX_OK;
}

static uint64_t ranking_cycles(size_t length, size_t k) {
  return length + 50 * (uint64_t)min_size(2 * min_size(k, length), length);
}

void top_k_prepare(StepBuilder* step, const Node* node) {
  const size_t rows = node->inputs->dims[0], length = node->inputs->dims[1];
  const size_t k = node->outputs->dims[1];
  size_t pieces = min_size(step_parts(step, length), length);
  while (ranking_cycles(divide_up(length, pieces), k) > LONGEST_RANGE_CYCLES) pieces *= 2;
  const size_t piece_length = divide_up(length, pieces), listed = min_size(k, piece_length);
  const uint64_t bytes = sizeof(Entry) * (uint64_t)min_size(2 * listed, piece_length);
  const uint64_t list_bytes = pieces > 1 ? sizeof(Entry) * (uint64_t)rows * pieces * listed : 0;
  TopK job = {step_thread_scratch(step, bytes), step_thread_scratch(step, bytes), pieces, listed, 1,
              step_scratch(step, list_bytes),   step_scratch(step, list_bytes)};
  step_add(step, rank_pieces, STEP_KEEP(step, job), rows * pieces, ranking_cycles(piece_length, k));
  for (; job.run < pieces; job.run *= 2) {
    step_add(step, merge_lists, STEP_KEEP(step, job), rows * pieces, 100 + 5 * (uint64_t)listed);
    const Buffer merged = job.merged;
    job.merged = job.lists;
    job.lists = merged;
  }
}
