// Writing a word of memory, and waiting on one.
#pragma once

#include "work.hpp"

namespace anyhip {

void write_value(const Context& context, const Value& value);

// It gives up when the device faults.
void wait_value(const Context& context, const Value& value);

}  // namespace anyhip
