// The entry points of the maths libraries.
#include <Python.h>
#include <dlfcn.h>

#include <cstring>

#include "internal.hpp"

namespace anyhip {
namespace {

template <class Real>
Word bits(Real value) {
  Word word = 0;
  std::memcpy(&word, &value, sizeof value);
  return word;
}

using Answer = Word (*)(const char* name, const Word* words, Word refusal);

Answer import_answer() {
  PyObject* module = PYTHON(PyImport_ImportModule)("anyhip.libraries.bridge");
  PyObject* address = module ? PYTHON(PyObject_GetAttrString)(module, "ANSWER") : nullptr;
  if (!address) PYTHON(PyErr_PrintEx)(0);
  return address ? Answer(PYTHON(PyLong_AsVoidPtr)(address)) : nullptr;
}

// `name` gives the table, the vendor and the call. `refusal` is the result if Python cannot answer.
__attribute__((noinline)) Word call_library(const char* name, const Word* words, Word refusal) {
  static Answer answer = nullptr;  // The GIL guards it.
  const InPython python{InPython::start};
  if (is_moot(python, name)) return 0;
  if (python && !answer) answer = import_answer();
  return python && answer ? answer(name, words, refusal) : refusal;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {
#include "libraries.inc"
}
#pragma GCC visibility pop

}  // namespace anyhip
