/* Ranges and marks, which `anyhip trace` shows in the timeline. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef uint64_t roctx_range_id_t;

void roctxMarkA(const char* message);

/* These nest within a thread. Each gives the range's depth, from 0, or -1 if none is open. */
int roctxRangePushA(const char* message);
int roctxRangePop(void);

/* These may overlap, and end in another thread. */
roctx_range_id_t roctxRangeStartA(const char* message);
void roctxRangeStop(roctx_range_id_t range);

#ifdef __cplusplus
}
#endif

#define roctxMark(message) roctxMarkA(message)
#define roctxRangePush(message) roctxRangePushA(message)
#define roctxRangeStart(message) roctxRangeStartA(message)
