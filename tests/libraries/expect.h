#include <cstdio>

inline int failures;
#define EXPECT(...) ((__VA_ARGS__) ? 0 : (++failures, printf("line %d: %s\n", __LINE__, #__VA_ARGS__)))
