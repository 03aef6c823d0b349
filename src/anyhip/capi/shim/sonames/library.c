/* A library that clients of ROCm load by its name. Its calls are in libamdhip64.so, which it needs. */

#ifdef ROCTRACER
/* Like hipProfilerStart and hipProfilerStop, they have no profiler to tell. */
__attribute__((visibility("default"))) void roctracer_start(void) {}
__attribute__((visibility("default"))) void roctracer_stop(void) {}
#endif
