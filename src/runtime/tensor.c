#include "runtime/tensor.h"

#include "base/memory.h"
#include "kernels/finite.h"
#include "runtime/cache.h"
#include "runtime/values.h"
#include "runtime/words.h"

static struct {
  Tensor* tensors; /* Tensor `id` is at index id - 1. */
  size_t count, capacity, free_count;
  TfxId first_free;
  size_t retained_bytes;
} store;

Status tensors_reserve(size_t count) {
  if (count <= store.free_count) return TFX_OK;
  Tensor* tensors =
      memory_reserve(store.tensors, &store.capacity, store.count + count, sizeof(Tensor));
  TRY_ALLOC(tensors);
  store.tensors = tensors;
  return TFX_OK;
}

Tensor* tensor_add(size_t bytes) {
  TfxId id = store.first_free;
  if (id != 0) {
    store.first_free = tensor_of(id)->next_free;
    store.free_count--;
  } else {
    id = ++store.count;
  }
  Tensor* tensor = tensor_of(id);
  clear_struct(tensor, sizeof *tensor);
  tensor->id = id;
  tensor->claims = 1;
  tensor->largest_magnitude = -1;
  tensor->bytes = bytes;
  return tensor;
}

Tensor* tensor_of(TfxId id) {
  return &store.tensors[id - 1];
}

Tensor* tensor_claimed(TfxId id) {
  return id != 0 && id <= store.count && tensor_of(id)->claims != 0 ? tensor_of(id) : NULL;
}

static size_t retained_by(const Tensor* tensor) {
  return tensor->claims == 0 && tensor->data != NULL ? tensor->bytes : 0;
}

void tensor_set_claims(Tensor* tensor, uint32_t claims) {
  store.retained_bytes -= retained_by(tensor);
  tensor->claims = claims;
  store.retained_bytes += retained_by(tensor);
}

void* tensor_swap_data(Tensor* tensor, void* data) {
  void* earlier = tensor->data;
  store.retained_bytes -= retained_by(tensor);
  tensor->data = data;
  store.retained_bytes += retained_by(tensor);
  return earlier;
}

static void destroy(Tensor* tensor) {
  const TfxId id = tensor->id;
  cache_remove_owned_by(id);
  values_free(tensor_swap_data(tensor, NULL), tensor->bytes);
  tensor->id = tensor->claims = 0;
  tensor->next_free = store.first_free;
  store.first_free = id;
  store.free_count++;
}

void tensor_collect(Tensor* tensor) {
  if (tensor->writer == NULL && !tensor_is_needed(tensor, 0)) destroy(tensor);
}

float tensor_largest_magnitude(Tensor* tensor) {
  if (tensor->largest_magnitude < 0) {
    tensor->largest_magnitude = largest_magnitude(tensor->data, tensor->bytes / sizeof(float));
  }
  return tensor->largest_magnitude;
}

size_t tensors_retained_bytes(void) {
  return store.retained_bytes;
}

void tensors_reset(void) {
  for (size_t index = 0; index < store.count; index++) {
    if (store.tensors[index].id != 0) destroy(&store.tensors[index]);
  }
  memory_free(store.tensors);
  store = (__typeof__(store)){0};
  values_take_peak_bytes();
}
