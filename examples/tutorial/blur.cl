#include "picture.h"

kernel void blur(global const float *in, global float *out) {
  float sum = 0;
  for (int dy = -RADIUS; dy <= RADIUS; dy++)
    for (int dx = -RADIUS; dx <= RADIUS; dx++)
      sum += pixel(in, dx, dy);
  out[HERE] = sum / ((2 * RADIUS + 1) * (2 * RADIUS + 1));
}
