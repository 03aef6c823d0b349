#include <stdio.h>

#include "scale.h"

int main() { printf("%d\n", scale(7)); }
