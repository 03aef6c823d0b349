// The slow path: each thread is a fiber, with a stack of its own, so it can wait anywhere and alone.
//
// The lanes of a warp run one after another, each until it stops: at a warp operation, a barrier, a
// yield or its end. When all have stopped, the warp's scheduler decides which may go on.
#include "context.h"

// What lanes meet for. STEP keeps them in step where the program counts on that without saying so.
typedef enum { STEP, ACTIVE_MASK, SYNC, SHUFFLE, BALLOT, MATCH } meeting;

// Where stopped code goes on. It has saved all other registers itself.
typedef struct {
  void *code, *stack, *frame;
} resumption;

typedef struct {
  // Each lane that has not finished is in one of these sets, but for the one that is running.
  lane_set ready, meeting, yielded, at_barrier;
  uint32_t turns_spun;  // For how many of the block's turns in a row some lane has yielded.
  uint64_t spinning_since;
  resumption scheduler, stopped[WARP];
  // What each lane has brought to its meeting, and gets from it.
  meeting kind[WARP];
  lane_set mask[WARP], result[WARP];
  uint32_t source[WARP], site[WARP];
  uint64_t value[WARP];
} warp;

struct fiber {
  context context;
  warp* warp;
  context* block;
  char* stack_limit;
  bool has_read_clock;
};

// A lane that names no others waits for those that spin, since lanes that part in a loop meet again
// after it. But it may be what they spin for, so the wait has an end.
enum { STEP_PATIENCE_TURNS = 256, PATIENCE_NS = 200000000 };

// Each stack has this much below its limit, for the C library, and this much above it for recursion.
enum { LIBRARY_STACK = 96 << 10, DEFAULT_STACK = 96 << 10 };
// A frame here may be this many times the size of the same function's on a GPU.
enum { FRAME_GROWTH = 4 };

void anyhip_kernel(context*);

#define VECTOR_REGISTERS_0_TO_15                                                                              \
  "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", \
      "xmm13", "xmm14", "xmm15"
#ifdef __AVX512F__
#define VECTOR_REGISTERS                                                                                      \
  VECTOR_REGISTERS_0_TO_15, "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", \
      "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7"
#else
#define VECTOR_REGISTERS VECTOR_REGISTERS_0_TO_15
#endif

// A jump, not a call, so that the CPU still predicts returns.
static inline INLINE void switch_stacks(resumption* from, const resumption* to) {
  __asm__ volatile(
      "lea 1f(%%rip), %%rax; mov %%rax, (%0); mov %%rsp, 8(%0); mov %%rbp, 16(%0)\n"
      "mov 8(%1), %%rsp; mov 16(%1), %%rbp; mov %%rbp, %0; jmp *(%1)\n"
      "1:"
      : "+D"(from), "+S"(to)
      :
      : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", VECTOR_REGISTERS, "cc",
        "memory");
}

static inline INLINE uint32_t lowest(lane_set lanes) { return __builtin_ctzll(lanes); }
static inline INLINE lane_set only(uint32_t lane) { return (lane_set)1 << lane; }
static inline INLINE uint32_t lane_of(const context* c) { return c->index % WARP; }

static inline INLINE void run_next(warp* w, resumption* from) {
  lane_set ready = w->ready;
  w->ready = ready & (ready - 1);
  switch_stacks(from, ready ? &w->stopped[lowest(ready)] : &w->scheduler);
}

static inline INLINE void stop(context* c, lane_set* why) {
  *why |= only(lane_of(c));
  run_next(c->fiber->warp, &c->fiber->warp->stopped[lane_of(c)]);
}

INLINE void anyhip_exit(context* c) {
  run_next(c->fiber->warp, &c->fiber->warp->stopped[lane_of(c)]);
  __builtin_unreachable();
}

// A new fiber's `frame` is its argument.
static void begin(fiber* f) {
  anyhip_kernel(&f->context);
  anyhip_exit(&f->context);
}

// A kernel that is not on fibers may call a function of the module's image, so what such a function
// may do tests for a fiber.

INLINE void anyhip_barrier(context* c) { stop(c, &c->fiber->warp->at_barrier); }

INLINE void anyhip_yield(context* c) {
  if (!c->fiber) return c->worker->library->pause(c->worker, 0);
  context* block = c->fiber->block;
  if (c->sleep > block->sleep) block->sleep = c->sleep;
  block->has_moved |= c->has_moved;
  c->sleep = 0, c->has_moved = false;
  stop(c, &c->fiber->warp->yielded);
}

// As a real call this sees all of its caller's frame.
__attribute__((noinline)) static void require_stack(fiber* f) {
  if ((char*)__builtin_frame_address(0) < f->stack_limit) f->context.worker->library->overflow(f->context.worker);
}

INLINE void anyhip_check_stack(context* c) {
  if (c->fiber) require_stack(c->fiber);
}

// With a `mask` of 0, a lane meets whichever others come to the same `site`. Sites number a
// function's meetings in the order in which a warp in step would reach them.
static inline INLINE lane_set meet(context* c, meeting kind, lane_set mask, uint64_t value, uint32_t source,
                                   uint32_t site) {
  warp* w = c->fiber->warp;
  uint32_t lane = lane_of(c);
  w->kind[lane] = kind, w->mask[lane] = mask, w->site[lane] = site;
  if (kind >= SHUFFLE) w->value[lane] = value;
  if (kind == SHUFFLE) w->source[lane] = source % WARP;
  stop(c, &w->meeting);
  return w->result[lane];
}

INLINE void anyhip_step(context* c, uint32_t site) {
  if (c->fiber) meet(c, STEP, 0, 0, 0, site);
}

INLINE void anyhip_warp_sync(context* c, lane_set mask, uint32_t site) { meet(c, SYNC, mask, 0, 0, site); }
INLINE lane_set anyhip_active_mask(context* c, uint32_t site) { return meet(c, ACTIVE_MASK, 0, 0, 0, site); }

INLINE uint32_t anyhip_shuffle(context* c, lane_set mask, uint32_t value, uint32_t source, uint32_t site) {
  return meet(c, SHUFFLE, mask, value, source, site);
}

INLINE lane_set anyhip_ballot(context* c, lane_set mask, uint32_t predicate, uint32_t site) {
  return meet(c, BALLOT, mask, predicate != 0, 0, site);
}

INLINE lane_set anyhip_match(context* c, lane_set mask, uint64_t value, uint32_t site) {
  return meet(c, MATCH, mask, value, 0, site);
}

#define FOR_EACH_LANE(lane, lanes) \
  for (lane_set rest = (lanes), lane; rest && (lane = lowest(rest), true); rest &= rest - 1)

// The lanes for which `test`, an expression of `lane`, holds. It has no branches, so it vectorises.
#define LANES_WHERE(test)                                                               \
  ({                                                                                    \
    lane_set found = 0;                                                                 \
    for (uint32_t lane = 0; lane < WARP; ++lane) found |= (lane_set)(test) << lane;     \
    found;                                                                              \
  })

// Ends a meeting of lanes that all came for the same thing.
static void conclude(warp* w, lane_set lanes) {
  meeting kind = w->kind[lowest(lanes)];
  if (kind == SHUFFLE) {
    FOR_EACH_LANE(lane, lanes) w->result[lane] = w->value[lanes >> w->source[lane] & 1 ? w->source[lane] : lane];
  } else if (kind == MATCH) {
    FOR_EACH_LANE(own, lanes) {
      w->result[own] = lanes & LANES_WHERE(w->value[lane] == w->value[own]) & (w->mask[own] ?: lanes);
    }
  } else if (kind == BALLOT) {
    lane_set votes = lanes & LANES_WHERE(w->value[lane] != 0);
    FOR_EACH_LANE(lane, lanes) w->result[lane] = votes & (w->mask[lane] ?: lanes);
  } else if (kind == ACTIVE_MASK) {
    FOR_EACH_LANE(lane, lanes) w->result[lane] = lanes;
  }
  w->meeting &= ~lanes, w->ready |= lanes;
}

// Ends the meetings that all the lanes named have come to, wherever in the code each one is.
static void conclude_complete(warp* w) {
  lane_set live = w->meeting | w->yielded | w->at_barrier;
  for (lane_set left = w->meeting & LANES_WHERE(w->mask[lane] != 0); left;) {
    meeting kind = w->kind[lowest(left)];
    lane_set mask = w->mask[lowest(left)];
    lane_set alike = left & LANES_WHERE((w->kind[lane] == kind) & (w->mask[lane] == mask));
    left &= ~alike;
    if (!(mask & live & ~alike)) conclude(w, alike);
  }
}

// Of these lanes, lets those go on that are furthest behind, as hardware that runs a warp in step
// would. A lane that is deeper in calls is behind one that has returned.
static void conclude_earliest(warp* w, lane_set lanes, uint64_t stack_stride) {
  uint64_t earliest = UINT64_MAX;
  lane_set behind = 0;
  const char* origin = w->stopped[lowest(lanes)].stack - (lowest(lanes) + 1) * stack_stride;
  FOR_EACH_LANE(lane, lanes) {
    uint64_t height = (char*)w->stopped[lane].stack - lane * stack_stride - origin;
    uint64_t place = height << 32 | w->site[lane] << 3 | w->kind[lane];
    if (place < earliest) earliest = place, behind = 0;
    if (place == earliest) behind |= only(lane);
  }
  conclude(w, behind);
}

// The lanes that have waited long enough for those that spin.
static lane_set impatient(const warp* w, anyhip_worker* worker) {
  if (w->turns_spun < STEP_PATIENCE_TURNS) return 0;
  lane_set unnamed = w->meeting & LANES_WHERE(w->mask[lane] == 0);
  lane_set stepping = unnamed & LANES_WHERE(w->kind[lane] == STEP);
  if (unnamed == stepping) return stepping;
  return worker->library->clock(worker) - w->spinning_since > PATIENCE_NS ? unnamed : stepping;
}

// Runs a warp until each lane has yielded, finished or reached a barrier, or waits for one that has
// yielded.
static void run_warp(warp* w, anyhip_worker* worker, uint64_t stack_stride) {
  while (w->ready) {
    run_next(w, &w->scheduler);
    if (!w->meeting) break;
    conclude_complete(w);
    if (w->ready) continue;
    lane_set lanes = w->yielded ? impatient(w, worker) : w->meeting;
    if (lanes) conclude_earliest(w, lanes, stack_stride);
  }
  if (!w->yielded) {
    w->turns_spun = 0;
  } else if (w->turns_spun < STEP_PATIENCE_TURNS && ++w->turns_spun == STEP_PATIENCE_TURNS) {
    w->spinning_since = worker->library->clock(worker);
  }
}

// A block's memory has the stacks first, so that one that overflows runs into nothing but other
// stacks and, under them, a page that faults.
typedef struct {
  anyhip_turns turns;
  context context;
  uint64_t stack_stride, shared_at, fibers_at, warps_at;
} fiber_kernel;

static void start_block(const fiber_kernel* k, context* c, char* memory, uint64_t number) {
  uint32_t threads = block_threads(&c->launch);
  fiber* fibers = (fiber*)(memory + k->fibers_at);
  warp* warps = (warp*)(memory + k->warps_at);
  c->block = position(c->launch.grid, number);
  place_block(c, memory + k->shared_at, anyhip_facts.static_shared);
  for (uint32_t t = 0; t < threads; ++t) {
    fiber* f = &fibers[t];
    warp* w = &warps[t / WARP];
    char* bottom = memory + t * k->stack_stride;
    *f = (fiber){.context = *c, .warp = w, .block = c, .stack_limit = bottom + LIBRARY_STACK};
    f->context.index = t, f->context.fiber = f, f->context.has_read_clock = &f->has_read_clock;
    // As after a call, the stack is 8 bytes off its alignment.
    w->stopped[t % WARP] = (resumption){begin, bottom + k->stack_stride - 8, f};
  }
  for (uint32_t t = 0; t < threads; t += WARP) {
    warp* w = &warps[t / WARP];
    w->ready = (lane_set)-1 >> (WARP - least(threads - t, WARP));
    w->meeting = w->yielded = w->at_barrier = w->turns_spun = 0;
  }
}

static anyhip_progress fibers_turn(anyhip_turns* turns, char* memory, uint64_t number, uint32_t is_new) {
  const fiber_kernel* k = (fiber_kernel*)turns;
  warp *first = (warp*)(memory + k->warps_at), *end = first + (block_threads(&k->context.launch) + WARP - 1) / WARP;
  context* c = (context*)end;
  if (is_new) *c = k->context, start_block(k, c, memory, number);
  for (;;) {
    lane_set yielded = 0, at_barrier = 0;
    for (warp* w = first; w < end; ++w) {
      w->ready |= w->yielded, w->yielded = 0;
      run_warp(w, c->worker, k->stack_stride);
      yielded |= w->yielded, at_barrier |= w->at_barrier;
    }
    if (yielded) return end_turn(c, turns);
    if (!at_barrier) return ANYHIP_FINISHED;
    for (warp* w = first; w < end; ++w) w->ready = w->at_barrier, w->at_barrier = 0;
  }
}

void anyhip_run_fibers(const anyhip_launch* launch, anyhip_worker* worker, uint64_t first, uint64_t last,
                       void* arguments, uint64_t argument_bytes) {
  fiber_kernel k = {.context = new_context(launch, worker, arguments, argument_bytes)};
  uint64_t threads = block_threads(launch), warps = (threads + WARP - 1) / WARP;
  uint64_t stack = LIBRARY_STACK + DEFAULT_STACK + anyhip_facts.private_bytes + FRAME_GROWTH * launch->stack_bytes;
  // Stacks lie three lines off whole pages, so that their tops spread over the cache.
  k.stack_stride = (stack + PAGE - 1) / PAGE * PAGE + 3 * LINE;
  k.shared_at = (threads * k.stack_stride + PAGE - 1) / PAGE * PAGE;
  k.fibers_at = k.shared_at + block_bytes(launch, anyhip_facts.static_shared);
  k.warps_at = k.fibers_at + whole_lines(threads * sizeof(fiber));
  k.turns = (anyhip_turns){fibers_turn, k.warps_at + warps * sizeof(warp) + sizeof(context), gpu_shared_bytes(launch)};
  worker->library->take_turns(worker, launch, first, last, &k.turns);
}
