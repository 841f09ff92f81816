#include "kernels/task.h"

Interval part_of(size_t count, size_t part, size_t parts) {
  if (parts == 1) return (Interval){0, count};
  return (Interval){(uint64_t)count * part / parts, (uint64_t)count * (part + 1) / parts};
}

Interval round_part(const Task* task, size_t count) {
  return part_of(count, task->round, task->rounds);
}
