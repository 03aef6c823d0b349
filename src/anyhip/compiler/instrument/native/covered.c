// Sets the flags of coverage. See ../covering.py.
#include "compiler/targets/cpu/native/context.h"

extern volatile unsigned char anyhip_cover_flags[];

// A flag is written only once, so that the cores can share its cache line.
INLINE void anyhip_cover(context* c, uint32_t flag) {
  if (__builtin_expect(!anyhip_cover_flags[flag], false)) anyhip_cover_flags[flag] = 1;
}
