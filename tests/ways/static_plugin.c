/* A plugin that links the static library, whose thread outlives the plugin's `dlclose`. */

#include "../layer/apps/common.h"
#include <clstash.h>

static void build(char **arguments) {
  const char *text = PROBE;
  SHOW(value_of(clstash_build_source(NULL, context, 0, NULL, 1, &text, NULL, "-DVALUE=7", NULL, NULL)));
}

void use(void) { play(&(struct scenario){"", build}, 1, (char *[]){"", ""}); }
