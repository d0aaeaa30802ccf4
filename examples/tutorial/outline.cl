#include "picture.h"

kernel void outline(global const float *in, global float *out) {
  float across = pixel(in, 1, 0) - pixel(in, -1, 0);
  float down = pixel(in, 0, 1) - pixel(in, 0, -1);
  out[HERE] = fabs(across) + fabs(down) > 0.25f;
}
