#include "format.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>

namespace anyhip {
namespace {

constexpr int widest = 1 << 20;

class Arguments {
 public:
  explicit Arguments(const void* packed) : packed_(static_cast<const char*>(packed)) {}

  template <class T>
  T next() {
    offset_ = (offset_ + sizeof(T) - 1) / sizeof(T) * sizeof(T);
    T value;
    memcpy(&value, packed_ + offset_, sizeof value);
    offset_ += sizeof value;
    return value;
  }

 private:
  const char* packed_;
  size_t offset_ = 0;
};

bool is_one_of(char letter, const char* letters) { return letter && strchr(letters, letter); }

// What follows one `%`.
class Conversion {
 public:
  // Moves `format` past it.
  Conversion(const char*& format, Arguments& arguments) : arguments_(arguments) {
    for (; is_one_of(*format, "-+ #0"); ++format) {
      if (!is_one_of(*format, flags_)) flags_[strlen(flags_)] = *format;
    }
    width_ = number(format);
    if (*format == '.') precision_ = number(++format);
    for (; is_one_of(*format, "hljztLq"); ++format) size_ = *format == 'h' ? (size_ + 1) / 2 : 8;
    if ((letter_ = *format)) ++format;
  }

  // False if C has no such conversion.
  bool write(std::string& text) {
    if (is_one_of(letter_, "diouxX")) {
      if (size_ == 8) return append(text, "ll", arguments_.next<long long>());
      return append(text, size_ == 4 ? "" : size_ == 2 ? "h" : "hh", arguments_.next<int>());
    }
    if (is_one_of(letter_, "fFeEgGaA")) return append(text, "", arguments_.next<double>());
    switch (letter_) {
      case 'c': return append(text, "", arguments_.next<int>());
      case 'p': return append(text, "", arguments_.next<void*>());
      case 's': return append_string(text, arguments_.next<const char*>());
      case 'n': return arguments_.next<void*>(), true;
      case '%': return text += '%', true;
      default: return false;
    }
  }

 private:
  int number(const char*& format) {
    if (*format == '*') return ++format, std::clamp(arguments_.next<int>(), -widest, widest);
    int value = 0;
    for (; *format >= '0' && *format <= '9'; ++format) {
      value = std::min(10 * value + (*format - '0'), widest);
    }
    return value;
  }

  template <class T>
  bool append(std::string& text, const char* length, T value) {
    char format[16], small[64];
    snprintf(format, sizeof format, "%%%s*.*%s%c", flags_, length, letter_);
    size_t size = std::max(0, snprintf(small, sizeof small, format, width_, precision_, value));
    if (size < sizeof small) return text.append(small, size), true;
    text.resize(text.size() + size);
    snprintf(&text[text.size() - size], size + 1, format, width_, precision_, value);
    return true;
  }

  bool append_string(std::string& text, const char* string) {
    if (!string) string = "";  // As on AMD's GPUs.
    precision_ = strnlen(string, precision_ < 0 ? INT32_MAX : precision_);
    return append(text, "", string);
  }

  Arguments& arguments_;
  char flags_[6] = "", letter_;
  int width_, precision_ = -1, size_ = 4;
};

}  // namespace

void format_text(std::string& text, const char* format, const void* packed) {
  Arguments arguments(packed);
  text.clear();
  while (const char* percent = strchr(format, '%')) {
    text.append(format, percent);
    format = percent + 1;
    if (!Conversion(format, arguments).write(text)) text.append(percent, format);
  }
  text.append(format);
}

}  // namespace anyhip
