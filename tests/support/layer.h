/* What every loader layer of the tests needs. A layer defines `intercept`, and passes calls on
 * through `next`. */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <string.h>

static struct _cl_icd_dispatch next;

/* Tells clstash to cache builds although this layer lies beneath it. */
#ifndef CHANGES_PROGRAMS
const int clstash_layer_changes_no_program = 1;
#endif

/* Puts the layer's own functions in `ours`, which starts as a copy of `next`. */
static void intercept(struct _cl_icd_dispatch *ours);

/* Answers a clGet...Info call with these bytes. */
static cl_int answer(const void *bytes, size_t length, size_t room, void *value, size_t *size) {
  if (value && room < length)
    return CL_INVALID_VALUE;
  if (value)
    memcpy(value, bytes, length);
  if (size)
    *size = length;
  return CL_SUCCESS;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *value, size_t *size) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (name != CL_LAYER_API_VERSION)
    return CL_INVALID_VALUE;
  return answer(&version, sizeof version, room, value, size);
}

cl_int clInitLayer(cl_uint count, const struct _cl_icd_dispatch *target, cl_uint *count_out,
                   const struct _cl_icd_dispatch **table_out) {
  static struct _cl_icd_dispatch ours;
  const cl_uint known = sizeof next / sizeof(void *);
  *count_out = count < known ? count : known;
  memcpy(&next, target, *count_out * sizeof(void *));
  ours = next;
  intercept(&ours);
  *table_out = &ours;
  return CL_SUCCESS;
}

/* The newest loaders pass over a layer that lacks this. */
cl_int clInitLayerWithProperties(cl_uint count, const struct _cl_icd_dispatch *target,
                                 cl_uint *count_out, const struct _cl_icd_dispatch **table_out,
                                 const void *properties) {
  (void)properties;
  return clInitLayer(count, target, count_out, table_out);
}
