// Copies and fills of up to three dimensions.
#pragma once

#include "work.hpp"

namespace anyhip {

void copy(const Context& context, const Transfer& transfer);
void fill(const Context& context, const Transfer& transfer);

// Nanoseconds that it would take one thread.
float estimate(const Transfer& transfer);

}  // namespace anyhip
