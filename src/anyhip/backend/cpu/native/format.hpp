// The formatting behind a kernel's `printf`.
#pragma once

#include <string>

namespace anyhip {

// Replaces `text` by what C's `printf` would write, given the promoted values packed at their
// natural alignments. It reads the kernel's memory only while it holds no lock and owns nothing
// but `text`, so a wild pointer is an ordinary fault. `%n` stores nothing.
void format_text(std::string& text, const char* format, const void* arguments);

}  // namespace anyhip
