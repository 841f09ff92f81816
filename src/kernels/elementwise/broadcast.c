#include "kernels/elementwise/broadcast.h"

#include "kernels/simd.h"

enum { LONG_STEP = 8 * LANES, RUNS_IN_A_TURN = 4 };

static int32_t dim_from_end(const Operand* operand, int32_t place) {
  return place < operand->rank ? operand->dims[operand->rank - 1 - place] : 1;
}

bool broadcasts_to(const Operand* operand, const Operand* shape) {
  for (int32_t place = 0; place < operand->rank; place++) {
    const int32_t size = dim_from_end(operand, place);
    if (size != 1 && size != dim_from_end(shape, place)) return false;
  }
  return true;
}

void broadcast_init(Broadcast* broadcast, const Operand* operand, const Operand* shape) {
  broadcast->is_bytes = dtype_bytes(operand->dtype) == 1;
  size_t rank = 0;
  size_t stride = 1;
  for (int32_t place = 0; place < shape->rank; place++) {
    const size_t size = dim_from_end(shape, place);
    if (size == 1) continue;
    const bool repeats = dim_from_end(operand, place) == 1;
    if (rank != 0 && repeats == (broadcast->axes[rank - 1].stride == 0)) {
      broadcast->axes[rank - 1].size *= size;
    } else {
      broadcast->axes[rank].size = size;
      broadcast->axes[rank++].stride = repeats ? 0 : stride;
    }
    if (!repeats) stride *= size;
  }
  if (rank == 0) {
    broadcast->axes[0].size = 1;
    broadcast->axes[rank++].stride = 0;
  }
  broadcast->rank = rank;
}

size_t broadcast_period(const Broadcast* broadcast) {
  size_t rank = broadcast->rank;
  if (broadcast->axes[rank - 1].stride == 0) rank--;
  size_t period = 1;
  for (size_t axis = 0; axis < rank; axis++) period *= broadcast->axes[axis].size;
  return period;
}

/* What a run needs of a broadcast, in values that no store can change. */
typedef struct {
  const void* data;
  bool is_bytes, repeats;
} Source;

ALWAYS_INLINE void read_run(Source source, size_t offset, size_t count, int32_t* to) {
  const uint8_t* bytes = (const uint8_t*)source.data + offset;
  const int32_t* words = (const int32_t*)source.data + (source.is_bytes ? 0 : offset);
  if (source.repeats) {
    const v128_t lanes = wasm_i32x4_splat(source.is_bytes ? *bytes : *words);
    size_t i = 0;
    for (; i + LONG_STEP <= count; i += LONG_STEP) {
      UNROLL
      for (size_t j = 0; j < LONG_STEP; j += LANES) wasm_v128_store(to + i + j, lanes);
    }
    for (; i < count; i += LANES) wasm_v128_store(to + i, lanes);
  } else if (source.is_bytes) {
    for (size_t i = 0; i < count; i += LANES) wasm_v128_store(to + i, simd_load_bytes(bytes + i));
  } else {
    for (size_t i = 0; i < count; i += LANES) wasm_v128_store(to + i, wasm_v128_load(words + i));
  }
}

/* Reads `runs` runs that lie `gap` apart, each no longer than a vector. The next run overwrites the
 * excess of the last. */
ALWAYS_INLINE void read_short_runs(Source source, size_t offset, size_t gap, size_t length,
                                   size_t runs, int32_t* to) {
  NO_UNROLL
  for (; runs >= RUNS_IN_A_TURN; runs -= RUNS_IN_A_TURN) {
    UNROLL
    for (size_t i = 0; i < RUNS_IN_A_TURN; i++, offset += gap, to += length) {
      read_run(source, offset, LANES, to);
    }
  }
  NO_UNROLL
  for (; runs != 0; runs--, offset += gap, to += length) read_run(source, offset, LANES, to);
}

/* Whole runs that are neighbours in the second axis, such as the pixels under a mask. Counting
 * through all the axes for each short run takes six times as long. */
static void read_runs(const Broadcast* broadcast, Source source, size_t offset, size_t runs,
                      int32_t* to) {
  const size_t length = broadcast->axes[0].size, gap = broadcast->axes[1].stride;
  if (length > LANES || source.is_bytes) {
    NO_UNROLL
    for (; runs != 0; runs--, offset += gap, to += length) read_run(source, offset, length, to);
  } else if (source.repeats) {
    read_short_runs((Source){source.data, false, true}, offset, gap, length, runs, to);
  } else {
    read_short_runs((Source){source.data, false, false}, offset, gap, length, runs, to);
  }
}

const void* broadcast_element(const Broadcast* broadcast, const void* data, size_t element) {
  const int32_t* word = data;
  for (size_t axis = 1; axis < broadcast->rank; axis++) {
    element /= broadcast->axes[axis - 1].size;
    word += element % broadcast->axes[axis].size * broadcast->axes[axis].stride;
  }
  return word;
}

void broadcast_read(const Broadcast* broadcast, const void* data, size_t start, size_t count,
                    int32_t* lanes) {
  size_t position[MAX_RANK];
  size_t row = 0;
  size_t column = start % broadcast->axes[0].size;
  size_t rest = start / broadcast->axes[0].size;
  for (size_t axis = 1; axis < broadcast->rank; axis++) {
    position[axis] = rest % broadcast->axes[axis].size;
    rest /= broadcast->axes[axis].size;
    row += position[axis] * broadcast->axes[axis].stride;
  }
  const Source source = {data, broadcast->is_bytes, broadcast->axes[0].stride == 0};
  const size_t length = broadcast->axes[0].size;
  const bool has_many_runs = broadcast->rank > 1 && broadcast->axes[1].size > RUNS_IN_A_TURN;
  while (count != 0) {
    if (has_many_runs && column == 0 && count > length) {
      /* One run is left to the step below, which carries into the outer axes. */
      const size_t runs = min_size((count - 1) / length, broadcast->axes[1].size - position[1] - 1);
      read_runs(broadcast, source, row, runs, lanes);
      position[1] += runs;
      row += runs * broadcast->axes[1].stride;
      lanes += runs * length;
      count -= runs * length;
    }
    const size_t run = min_size(count, length - column);
    read_run(source, row + column * broadcast->axes[0].stride, run, lanes);
    lanes += run;
    count -= run;
    column = 0;
    for (size_t axis = 1; axis < broadcast->rank; axis++) {
      row += broadcast->axes[axis].stride;
      if (++position[axis] < broadcast->axes[axis].size) break;
      row -= position[axis] * broadcast->axes[axis].stride;
      position[axis] = 0;
    }
  }
}
