#pragma once
#define FACTOR 3
// Multiplies on the device.
int scale(int value);
