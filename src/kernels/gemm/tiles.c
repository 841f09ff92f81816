#include "kernels/gemm/tiles.h"

/* A multiple of every microkernel's rows. */
enum { ROW_GRAIN = 12 };

static uint64_t weight_bytes(const Gemm* gemm) {
  return (uint64_t)gemm->weights.depth * gemm->weights.columns * sizeof(float);
}

/* A tile takes half of the first-level cache, and a block of weights most of the second. Weights
 * that outgrow a block are fetched again for each tile, which then wants many rows. */
void size_tiles(Gemm* gemm, const Engine* engine) {
  const size_t block_bytes = engine->l2_bytes * 3 / 4;
  const size_t fitting = engine->l1_bytes / 2 / sizeof(float) / gemm->weights.columns;
  const size_t rows = max_size(min_size(fitting, MOST_TILE_ROWS), ROW_GRAIN);
  gemm->tile_rows = weight_bytes(gemm) > block_bytes ? LONG_TILE_ROWS : rows - rows % ROW_GRAIN;
  const size_t columns = block_bytes / sizeof(float) / max_size(gemm->weights.depth, 1);
  gemm->block_columns = round_up(columns + 1, COLUMN_GRAIN);
}

size_t next_tile_rows(const Gemm* gemm, size_t left) {
  const size_t even = divide_up(left, divide_up(left, gemm->tile_rows));
  return min_size(round_up(even, ROW_GRAIN), left);
}

static uint64_t cycles_of(const Gemm* gemm, size_t rows, size_t columns) {
  const size_t run = gemm->weights.nr == NR ? 1 : LANES;
  return rows * gemm_row_cycles((GemmShape){gemm->weights.depth, columns, run});
}

/* How many rows of a grain of columns one item can have. */
static size_t affordable_rows(const Gemm* gemm) {
  const size_t columns = min_size(gemm->weights.columns, COLUMN_GRAIN);
  const size_t rows = (size_t)(LONGEST_RANGE_CYCLES / (cycles_of(gemm, 1, columns) + 1));
  return rows >= ROW_GRAIN ? rows - rows % ROW_GRAIN : max_size(rows, 1);
}

TileGrid tile_grid(const Gemm* gemm, size_t matrices, size_t rows) {
  enum { FEWEST_RANGE_COLUMNS = 8 * COLUMN_GRAIN };
  const size_t columns = gemm->weights.columns, tile_rows = next_tile_rows(gemm, rows);
  TileGrid grid = {matrices, rows, ROW_GRAIN, columns, 0, 0};
  /* With few rows, threads that split them would each read all the weights for little work. */
  const bool has_few_rows = columns > rows && matrices == 1;
  if (has_few_rows || cycles_of(gemm, tile_rows, columns) > LONGEST_RANGE_CYCLES) {
    const bool all_fit = cycles_of(gemm, rows, FEWEST_RANGE_COLUMNS) <= LONGEST_RANGE_CYCLES;
    grid.item_rows = all_fit ? rows : min_size(tile_rows, affordable_rows(gemm));
    grid.item_columns = COLUMN_GRAIN;
  }
  grid.down = divide_up(rows, grid.item_rows);
  grid.across = divide_up(columns, grid.item_columns);
  return grid;
}

void add_tile_stage(StepBuilder* step, RangeFunction* run, const void* args, const Gemm* gemm,
                    const TileGrid* grid) {
  const size_t items = grid->down * grid->across;
  const uint64_t cycles = cycles_of(gemm, grid->rows, gemm->weights.columns) / items + 1;
  /* Each range reads one operand whole, so unless that is small there should be few ranges. */
  const bool coarse = grid->across > 1 || weight_bytes(gemm) > step->engine->l1_bytes / 2;
  (coarse ? step_add_coarse : step_add)(step, run, args, grid->matrices * items, cycles);
}

/* Takes the next items that together make a rectangle. */
static void take_items(TileWalk* walk) {
  const TileGrid* grid = walk->grid;
  const size_t column = walk->item % grid->across, row = walk->item / grid->across % grid->down;
  const size_t left = walk->end - walk->item;
  const size_t across = min_size(left, grid->across - column);
  const size_t down = grid->across == 1 ? min_size(left, grid->down - row) : 1;
  Tile* tile = &walk->tile;
  walk->matrix = walk->item / grid->across / grid->down;
  walk->item += across * down;
  *tile = (Tile){row * grid->item_rows, 0, column * grid->item_columns, 0};
  tile->columns =
      min_size(across * grid->item_columns, walk->gemm->weights.columns - tile->first_column);
  walk->rows_left = min_size(down * grid->item_rows, grid->rows - tile->first_row);
}

bool next_tile(TileWalk* walk) {
  if (walk->rows_left == 0 && walk->item == walk->end) return false;
  if (walk->rows_left == 0) take_items(walk);
  walk->tile.first_row += walk->tile.rows;
  walk->tile.rows = next_tile_rows(walk->gemm, walk->rows_left);
  walk->rows_left -= walk->tile.rows;
  return true;
}
