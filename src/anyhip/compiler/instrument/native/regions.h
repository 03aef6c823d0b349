// Where memory lies under the checker. Plain C. The same numbers are in ../regions.py.
#pragma once

// The program's pinned and managed memory lies in the lower half of one region, and its device memory
// in the upper half. Devices use the next region, its twin, which maps the same pages. So the program's
// own mapping can be protected, to see what the host touches.
enum { ANYHIP_REGION_BITS = 44, ANYHIP_WATCHED_REGION = 2 };
