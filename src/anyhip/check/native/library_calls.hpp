// Lets the C library's I/O functions and MPI use the program's protected memory.
//
// The system does not fault on a protected page: it fails the call. So the program's imports of these
// functions are pointed at wrappers, which pass on the twin of each buffer and note the access.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <sys/uio.h>

#include <string_view>

#include "journal.hpp"

namespace anyhip::library_calls {

constexpr int writes_flag = 1, by_mpi_flag = 1 << 4, unknown_flag = 1 << 5;  // As in ../host_accesses.py.
constexpr int none = -1, most_arguments = 14;
using Word = uintptr_t;

// Which arguments give a buffer, its count of elements, and their size or MPI type.
struct Buffer {
  int address = none, count = none, element = none;
};

struct Function {
  const char* name;
  Buffer read, written;
  bool takes_vectors = false;  // The buffer is an array of `iovec`.
};

// A buffer with no count is a first byte and an unknown number after it.
constexpr Function functions[] = {
    {"read", {}, {1, 2}},
    {"pread", {}, {1, 2}},
    {"pread64", {}, {1, 2}},
    {"recv", {}, {1, 2}},
    {"recvfrom", {}, {1, 2}},
    {"__read_chk", {}, {1, 2}},
    {"__pread_chk", {}, {1, 2}},
    {"__pread64_chk", {}, {1, 2}},
    {"__recv_chk", {}, {1, 2}},
    {"getrandom", {}, {0, 1}},
    {"fread", {}, {0, 2, 1}},
    {"fread_unlocked", {}, {0, 2, 1}},
    {"__fread_chk", {}, {0, 3, 2}},
    {"readv", {}, {1, 2}, true},
    {"preadv", {}, {1, 2}, true},
    {"preadv64", {}, {1, 2}, true},
    {"preadv64v2", {}, {1, 2}, true},
    {"write", {1, 2}},
    {"pwrite", {1, 2}},
    {"pwrite64", {1, 2}},
    {"send", {1, 2}},
    {"sendto", {1, 2}},
    {"fwrite", {0, 2, 1}},
    {"fwrite_unlocked", {0, 2, 1}},
    {"writev", {1, 2}, {}, true},
    {"pwritev", {1, 2}, {}, true},
    {"pwritev64", {1, 2}, {}, true},
    {"pwritev64v2", {1, 2}, {}, true},
    {"MPI_Send", {0, 1, 2}},
    {"MPI_Bsend", {0, 1, 2}},
    {"MPI_Rsend", {0, 1, 2}},
    {"MPI_Ssend", {0, 1, 2}},
    {"MPI_Isend", {0, 1, 2}},
    {"MPI_Ibsend", {0, 1, 2}},
    {"MPI_Irsend", {0, 1, 2}},
    {"MPI_Issend", {0, 1, 2}},
    {"MPI_Recv", {}, {0, 1, 2}},
    {"MPI_Irecv", {}, {0, 1, 2}},
    {"MPI_Mrecv", {}, {0, 1, 2}},
    {"MPI_Imrecv", {}, {0, 1, 2}},
    {"MPI_Recv_init", {}, {0, 1, 2}},
    {"MPI_Sendrecv", {0, 1, 2}, {5, 6, 7}},
    {"MPI_Sendrecv_replace", {}, {0, 1, 2}},
    {"MPI_Bcast", {0, 1, 2}},
    {"MPI_Ibcast", {0, 1, 2}},
    {"MPI_Reduce", {0, 2, 3}, {1}},
    {"MPI_Ireduce", {0, 2, 3}, {1}},
    {"MPI_Allreduce", {0, 2, 3}, {1, 2, 3}},
    {"MPI_Iallreduce", {0, 2, 3}, {1, 2, 3}},
    {"MPI_Scan", {0, 2, 3}, {1, 2, 3}},
    {"MPI_Exscan", {0, 2, 3}, {1, 2, 3}},
    {"MPI_Reduce_scatter", {0}, {1}},
    {"MPI_Reduce_scatter_block", {0}, {1, 2, 3}},
    {"MPI_Gather", {0, 1, 2}, {3}},
    {"MPI_Gatherv", {0, 1, 2}, {3}},
    {"MPI_Allgather", {0, 1, 2}, {3}},
    {"MPI_Allgatherv", {0, 1, 2}, {3}},
    {"MPI_Scatter", {0}, {3, 4, 5}},
    {"MPI_Scatterv", {0}, {4, 5, 6}},
    {"MPI_Alltoall", {0}, {3}},
    {"MPI_Alltoallv", {0}, {4}},
    {"MPI_Put", {0, 1, 2}},
    {"MPI_Accumulate", {0, 1, 2}},
    {"MPI_Get", {}, {0, 1, 2}},
    {"MPI_Pack", {0, 1, 2}, {3}},
    {"MPI_Unpack", {0}, {3, 4, 5}},
};

// Any other import from MPI gets a spare slot, and has only its buffers changed.
constexpr size_t slots = std::size(functions) + 192;
inline std::atomic<Word> targets[slots];
inline Word type_size, type_extent;  // `PMPI_Type_size` and `PMPI_Type_get_extent`.

inline void note(Word address, Word size, int flags, void* caller) {
  if (!size || !is_watched(address)) return;
  journal.add_access(current_serial(), flags, reinterpret_cast<Word>(caller), true, {address, address + size});
}

inline void note_mpi(const Buffer& buffer, const Word* words, int flags, void* caller) {
  if (buffer.address == none || !is_watched(words[buffer.address])) return;
  int element = 1, count = buffer.count == none ? 1 : int(words[buffer.count]);
  if (count > 0 && buffer.element != none && type_size && type_extent) {
    intptr_t start = 0, extent = 0;
    reinterpret_cast<int (*)(Word, int*)>(type_size)(words[buffer.element], &element);
    reinterpret_cast<int (*)(Word, intptr_t*, intptr_t*)>(type_extent)(words[buffer.element], &start, &extent);
    if (start || extent != element) count = element = 1, flags |= unknown_flag;  // It has gaps.
  }
  if (count > 0 && element > 0) note(words[buffer.address], Word(count) * element, flags | by_mpi_flag, caller);
}

template <size_t... n>
Word call(Word target, const Word* words, std::index_sequence<n...>) {
  return reinterpret_cast<Word (*)(decltype(n)...)>(target)(words[n]...);
}

inline Word call(size_t slot, const Word* words) {
  return call(targets[slot], words, std::make_index_sequence<most_arguments>());
}

inline Word call_mpi(size_t slot, Word* words, void* caller) {
  const Function function = slot < std::size(functions) ? functions[slot] : Function{};
  note_mpi(function.read, words, 0, caller);
  note_mpi(function.written, words, writes_flag, caller);
  // Buffers are among the first six arguments. Further words may be the caller's own, and no argument.
  for (int n = 0; n < 6; ++n) {
    if (!function.name && is_device_memory(words[n])) note(words[n], 1, by_mpi_flag | unknown_flag, caller);
    words[n] = for_device(words[n]);
  }
  return call(slot, words);
}

inline Word call_io(size_t slot, Word* words, void* caller) {
  const Function& function = functions[slot];
  int flags = function.read.address == none ? writes_flag : 0;
  const Buffer& buffer = flags ? function.written : function.read;
  Word address = words[buffer.address], count = words[buffer.count];
  iovec one{reinterpret_cast<void*>(address)}, twins[64];
  const iovec* pieces = function.takes_vectors ? reinterpret_cast<const iovec*>(address) : &one;
  size_t length = !function.takes_vectors ? 1 : address && unsigned(count) <= std::size(twins) ? unsigned(count) : 0;
  if (std::none_of(pieces, pieces + length, [](iovec piece) { return is_watched(Word(piece.iov_base)); })) {
    return call(slot, words);
  }
  for (size_t n = 0; n < length; ++n) {
    twins[n] = {reinterpret_cast<void*>(for_device(Word(pieces[n].iov_base))), pieces[n].iov_len};
  }
  words[buffer.address] = function.takes_vectors ? Word(twins) : for_device(address);
  Word result = call(slot, words), left = intptr_t(result) > 0 ? result : 0;
  int saved = errno;
  one.iov_len = left = buffer.element == none ? left : left * words[buffer.element];
  for (size_t n = 0; n < length; left -= std::min(left, pieces[n++].iov_len)) {
    note(Word(pieces[n].iov_base), std::min(left, pieces[n].iov_len), flags, caller);
  }
  errno = saved;
  return result;
}

// All these functions take only integers and pointers, and ignore arguments past their own.
template <size_t slot>
Word wrapper(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, Word m,
             Word n) {
  Word words[most_arguments] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n};
  constexpr bool is_mpi = slot >= std::size(functions) || functions[slot % std::size(functions)].name[0] == 'M';
  return (is_mpi ? call_mpi : call_io)(slot, words, __builtin_return_address(0));
}

template <size_t... slot>
Word wrapper_at(size_t index, std::index_sequence<slot...>) {
  static const Word wrappers[] = {reinterpret_cast<Word>(wrapper<slot>)...};
  return wrappers[index];
}

class Patcher {
 public:
  // Changes the imports of the modules that have been loaded since the last call.
  void update() {
    std::lock_guard lock(mutex_);
    std::vector<Module> modules;
    std::pair found{this, &modules};
    dl_iterate_phdr(
        [](dl_phdr_info* info, size_t, void* raw) {
          auto [self, modules] = *static_cast<decltype(found)*>(raw);
          if (modules->empty() && std::exchange(self->loads_, info->dlpi_adds) == info->dlpi_adds) return 1;
          modules->push_back({info->dlpi_name, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum});
          return 0;
        },
        &found);
    for (const Module& module : modules) {
      // The handle keeps it loaded, and finds what it imports from libraries that only it can see.
      if (void* handle = dlopen(module.path.empty() ? nullptr : module.path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
        patch(module, handle);
        dlclose(handle);
      }
    }
  }

 private:
  struct Module {
    std::string path;
    Word base;
    const ElfW(Phdr) * headers;
    size_t count;
  };

  void patch(const Module& module, void* handle) {
    Word dynamic[DT_NUM] = {}, sealed = 0, sealed_end = 0;
    for (const ElfW(Phdr)* header = module.headers; header < module.headers + module.count; ++header) {
      Word start = module.base + header->p_vaddr;
      if (header->p_type == PT_GNU_RELRO)
        sealed = start & -page_bytes, sealed_end = (start + header->p_memsz) & -page_bytes;
      for (auto* entry = reinterpret_cast<ElfW(Dyn)*>(start); header->p_type == PT_DYNAMIC && entry->d_tag; ++entry) {
        if (entry->d_tag < DT_NUM) dynamic[entry->d_tag] = entry->d_un.d_val;
      }
    }
    auto at = [&](int tag) { return dynamic[tag] + (dynamic[tag] < module.base ? module.base : 0); };
    for (auto [table, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
      auto* entry = reinterpret_cast<const ElfW(Rela)*>(at(table));
      for (auto* end = entry + dynamic[size] / sizeof *entry; entry < end; ++entry) {
        int type = ELF64_R_TYPE(entry->r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
        auto& symbol = reinterpret_cast<const ElfW(Sym)*>(at(DT_SYMTAB))[ELF64_R_SYM(entry->r_info)];
        if (symbol.st_shndx != SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
        Word replacement = wrapper_for(reinterpret_cast<const char*>(at(DT_STRTAB)) + symbol.st_name, handle);
        Word place = module.base + entry->r_offset;
        if (!replacement || *reinterpret_cast<Word*>(place) == replacement) continue;
        void* page = reinterpret_cast<void*>(place & -page_bytes);
        bool is_sealed = sealed <= place && place < sealed_end;
        if (is_sealed && mprotect(page, page_bytes, PROT_READ | PROT_WRITE)) continue;
        *reinterpret_cast<Word*>(place) = replacement;
        if (is_sealed) mprotect(page, page_bytes, PROT_READ);
      }
    }
  }

  Word wrapper_for(std::string_view name, void* handle) {
    auto is_it = [&](const Function& function) { return name == function.name; };
    size_t slot = std::find_if(std::begin(functions), std::end(functions), is_it) - functions;
    if (slot == std::size(functions)) {
      if (!takes_mpi_buffers(name)) return 0;
      slot = others_.try_emplace(std::string(name), slot + others_.size()).first->second;
    }
    if (slot >= slots) return 0;
    if (!targets[slot]) targets[slot] = find(name.data(), handle);
    if (name[0] == 'M' && !type_size) {
      type_size = find("PMPI_Type_size", handle), type_extent = find("PMPI_Type_get_extent", handle);
    }
    return targets[slot] ? wrapper_at(slot, std::make_index_sequence<slots>()) : 0;
  }

  static bool takes_mpi_buffers(std::string_view name) {
    if (name.substr(0, 4) != "MPI_") return false;
    for (auto part : {"end", "ecv", "cast", "educe", "ather", "catter", "lltoall", "scan", "ccumulate", "Rput", "Rget",
                      "File_", "Win_create", "Win_attach"}) {
      if (name.find(part) != name.npos) return true;
    }
    return false;
  }

  // The function itself, never a program's own stub for it, which would lead back here.
  static Word find(const char* name, void* handle) {
    void* found = dlsym(RTLD_DEFAULT, name);
    Dl_info info;
    ElfW(Sym)* symbol = nullptr;
    if (found && dladdr1(found, &info, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT) && symbol &&
        symbol->st_shndx == SHN_UNDEF) {
      return 0;
    }
    return reinterpret_cast<Word>(found ? found : dlsym(handle, name));
  }

  std::mutex mutex_;
  unsigned long long loads_ = 0;
  std::map<std::string, size_t> others_;
};

inline Patcher& patcher = *new Patcher;

}  // namespace anyhip::library_calls
