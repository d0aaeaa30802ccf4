#define RADIUS 1

/* The pixel at an offset from this work-item's, or the nearest one inside the picture. */
static float pixel(global const float *picture, int dx, int dy) {
  int width = get_global_size(0), height = get_global_size(1);
  int x = clamp((int)get_global_id(0) + dx, 0, width - 1);
  int y = clamp((int)get_global_id(1) + dy, 0, height - 1);
  return picture[y * width + x];
}

#define HERE (get_global_id(1) * get_global_size(0) + get_global_id(0))
