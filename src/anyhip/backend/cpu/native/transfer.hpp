// Copies and fills of up to three dimensions.
#pragma once

#include "work.hpp"

namespace anyhip {

void copy(const Context& context, const Transfer& transfer);
void fill(const Context& context, const Transfer& transfer);

// Does a copy or fill of one short row on the calling thread, which is quicker than to tell a worker.
// False leaves it to one, which also reports any fault.
bool try_at_once(const Work& work);

// Nanoseconds that it would take one thread.
float estimate(const Transfer& transfer);

}  // namespace anyhip
