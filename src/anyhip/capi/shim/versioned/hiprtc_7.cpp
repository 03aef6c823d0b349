// Generated from anyhip's table of calls. Do not edit.
#include <hip/hip_api_trace.h>

#define HIDDEN __attribute__((used, visibility("hidden")))
HIDDEN const void *runtime_slots, *compiler_slots;

__attribute__((constructor)) static void find_tables() {
  const auto keep = [](const anyhipTables* all, void*) {
    runtime_slots = all->runtime, compiler_slots = all->compiler;
  };
  anyhipRegisterTracer(keep, nullptr);
}

#define JUMP(name, table, offset) \
  __asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" \
          "mov " #table "(%rip), %r11\njmp *" #offset "(%r11)");
JUMP(hiprtcGetErrorString, runtime_slots, 4272)
JUMP(hiprtcVersion, runtime_slots, 4344)
JUMP(hiprtcAddNameExpression, runtime_slots, 4200)
JUMP(hiprtcCompileProgram, runtime_slots, 4208)
JUMP(hiprtcCreateProgram, runtime_slots, 4224)
JUMP(hiprtcCreateCudaProgram, runtime_slots, 4216)
JUMP(hiprtcDestroyProgram, runtime_slots, 4232)
JUMP(hiprtcGetLoweredName, runtime_slots, 4280)
JUMP(hiprtcGetProgramLog, runtime_slots, 4288)
JUMP(hiprtcGetProgramLogSize, runtime_slots, 4296)
JUMP(hiprtcGetCode, runtime_slots, 4256)
JUMP(hiprtcGetCodeSize, runtime_slots, 4264)
JUMP(hiprtcGetBitcode, runtime_slots, 4240)
JUMP(hiprtcGetBitcodeSize, runtime_slots, 4248)
JUMP(hiprtcLinkCreate, runtime_slots, 4328)
JUMP(hiprtcLinkAddFile, runtime_slots, 4312)
JUMP(hiprtcLinkAddData, runtime_slots, 4304)
JUMP(hiprtcLinkComplete, runtime_slots, 4320)
JUMP(hiprtcLinkDestroy, runtime_slots, 4336)
