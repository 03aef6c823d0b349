// How many bytes an x86-64 instruction accesses, and whether atomically. Only the usual moves are known.
#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <cstdint>

namespace anyhip {

struct Operand {
  int bytes = 1;  // Never too many.
  bool is_atomic = false;
};

// `prefix` is the byte that selects the form, and `vector` the bytes of a whole register.
inline int vector_store_bytes(uint8_t opcode, uint8_t prefix, int vector) {
  switch (opcode) {
    case 0x11: return prefix == 0xF3 ? 4 : prefix == 0xF2 ? 8 : vector;
    case 0x29:
    case 0x2B: return prefix == 0 || prefix == 0x66 ? vector : 4;
    case 0x7F:
    case 0xE7: return prefix ? vector : 8;
    case 0x13:
    case 0x17:
    case 0xD6: return 8;
    case 0x7E: return 4;
    default: return 1;
  }
}

// A load into a vector counts as one byte, since string functions read past what they use.
inline Operand operand_of(const uint8_t* code) {
  constexpr uint8_t implied[] = {0, 0x66, 0xF3, 0xF2};
  Operand operand;
  uint8_t prefix = 0;
  for (; *code == 0xF0 || *code == 0x66 || *code == 0xF2 || *code == 0xF3; ++code) {
    if (*code == 0xF0)
      operand.is_atomic = true;
    else
      prefix = *code;
  }
  int word = prefix == 0x66 ? 2 : 4;
  if ((*code & 0xF0) == 0x40 && *code++ & 8) word = 8;
  switch (*code) {
    case 0x87: operand.is_atomic = true; [[fallthrough]];
    case 0x01:
    case 0x03:
    case 0x09:
    case 0x21:
    case 0x29:
    case 0x2B:
    case 0x31:
    case 0x39:
    case 0x3B:
    case 0x81:
    case 0x83:
    case 0x89:
    case 0x8B:
    case 0xC7: operand.bytes = word; break;
    case 0x0F: operand.bytes = vector_store_bytes(code[1], prefix, 16); break;
    case 0xC5: operand.bytes = vector_store_bytes(code[2], implied[code[1] & 3], code[1] & 4 ? 32 : 16); break;
    case 0xC4:
      if ((code[1] & 31) != 1) break;
      operand.bytes = vector_store_bytes(code[3], implied[code[2] & 3], code[2] & 4 ? 32 : 16);
      break;
    case 0x62:
      if ((code[1] & 7) != 1 || code[3] & 7) break;  // Another table of opcodes, or a mask.
      operand.bytes = vector_store_bytes(code[4], implied[code[2] & 3], 16 << (code[3] >> 5 & 3));
  }
  return operand;
}

// Whether a `lock cmpxchg` comes within the few instructions that compute a new value from an old one.
inline bool precedes_swap(const uint8_t* code) {
  uint8_t copy[96 + 5] = {};
  iovec to{copy, sizeof copy - 5}, from{const_cast<uint8_t*>(code), to.iov_len};
  process_vm_readv(getpid(), &to, 1, &from, 1, 0);  // It stops where the code does.
  for (const uint8_t* at = copy; at < copy + to.iov_len; ++at) {
    if (*at != 0xF0) continue;
    const uint8_t* opcode = at + 1 + (at[1] == 0x66);
    opcode += (*opcode & 0xF0) == 0x40;
    if (opcode[0] == 0x0F && (opcode[1] & 0xFE) == 0xB0) return true;
  }
  return false;
}

}  // namespace anyhip
