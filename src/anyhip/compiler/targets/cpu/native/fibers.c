// The slow path: each thread is a fiber, with a stack of its own, so it can wait anywhere and alone.
//
// The lanes of a warp run one after another, each until it stops: at a warp operation, a barrier, a
// yield or its end. When all have stopped, the warp's scheduler decides which may go on.
#include "context.h"

// What lanes meet for. STEP keeps them in step where the program counts on that without saying so.
typedef enum { STEP, ACTIVE_MASK, SYNC, SHUFFLE, BALLOT, MATCH, KINDS = 8 } meeting;

// Where stopped code goes on. It has saved all other registers itself.
typedef struct {
  void *code, *stack, *frame;
} resumption;

typedef struct {
  // While the scheduler runs, each lane is in one of these sets. It works out `meeting` by itself.
  lane_set ready, meeting, yielded, at_barrier, finished;
  uint32_t turns_spun;  // For how many of the block's turns in a row some lane has yielded.
  bool has_parted;      // Some lanes have gone on without others that were spinning.
  uint64_t spinning_since;
  context* block;  // What its threads' contexts start from.
  uint32_t first_thread;
  resumption stopped[WARP + 1];  // The last is the scheduler.
  // What each lane has brought to its meeting, and gets from it.
  uint32_t call[WARP];    // Its site, times `KINDS`, and its kind.
  uint32_t height[WARP];  // How much of its stack is left.
  lane_set mask[WARP], result[WARP];
  uint32_t value[WARP], high_half[WARP];
  uint32_t shuffled[WARP];  // The values as they were at the end of the last shuffle.
} warp;

struct fiber {
  context context;
  warp* warp;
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

// What one call of a function needs to stop its fiber. Each switch hands on the warp and the lane
// in registers: reading them from the next fiber's memory would make each switch wait for the last.
typedef struct {
  warp* warp;  // Null if the kernel is not on fibers, and has only called into the module's image.
  uint32_t lane, height;
} seat;

// A jump, not a call, so that the CPU still predicts returns.
static inline INLINE void switch_stacks(resumption* from, const resumption* to, seat* s) {
  __asm__ volatile(
      "lea 1f(%%rip), %%rax; mov %%rax, (%0); mov %%rsp, 8(%0); mov %%rbp, 16(%0)\n"
      "mov 8(%1), %%rsp; mov 16(%1), %%rbp; mov %%rbp, %0; jmp *(%1)\n"
      "1:"
      : "+D"(from), "+S"(to), "+d"(s->warp), "+c"(s->lane)
      :
      : "rax", "rbx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", VECTOR_REGISTERS, "cc", "memory");
}

static inline INLINE char* stack_pointer(void) {
  char* pointer;
  __asm__ volatile("mov %%rsp, %0" : "=r"(pointer));
  return pointer;
}

static inline INLINE uint32_t lowest(lane_set lanes) { return __builtin_ctzll(lanes); }
static inline INLINE lane_set only(uint32_t lane) { return (lane_set)1 << lane; }

INLINE void anyhip_take_seat(context* c, seat* s) {
  *s = (seat){.lane = c->index % WARP};
  if (c->fiber) s->warp = c->fiber->warp, s->height = stack_pointer() - c->fiber->stack_limit;
}

// Goes to the next lane that is ready, or else to the warp's scheduler.
static inline INLINE void run_next(seat* s, resumption* from) {
  warp* w = s->warp;
  lane_set ready = w->ready;
  w->ready = ready & (ready - 1);
  s->lane = __builtin_ctzg(ready, WARP);
  switch_stacks(from, &w->stopped[s->lane], s);
}

static inline INLINE void stop(seat* s, lane_set* why) {
  *why |= only(s->lane);
  run_next(s, &s->warp->stopped[s->lane]);
}

INLINE void anyhip_exit(context* c) {
  seat s;
  anyhip_take_seat(c, &s);
  stop(&s, &s.warp->finished);
  __builtin_unreachable();
}

// A switch leaves these in the registers of a function's arguments. A new fiber's `frame` holds its
// stack's limit.
static void gpu_thread(char* stack_limit, void* unused, warp* w, uint32_t lane) {
  __asm__(".cfi_undefined rip");  // A backtrace ends here.
  fiber f = {*w->block, w, stack_limit};
  f.context.index = w->first_thread + lane, f.context.fiber = &f, f.context.has_read_clock = &f.has_read_clock;
  anyhip_kernel(&f.context);
  anyhip_exit(&f.context);
}

INLINE void anyhip_barrier(context* c, seat* s) { stop(s, &s->warp->at_barrier); }

INLINE void anyhip_yield(context* c, seat* s) {
  if (!s->warp) return c->worker->library->pause(c->worker, 0);
  context* block = s->warp->block;
  if (c->sleep > block->sleep) block->sleep = c->sleep;
  block->has_moved |= c->has_moved;
  c->sleep = 0, c->has_moved = false;
  stop(s, &s->warp->yielded);
}

// As a real call this sees all of its caller's frame.
__attribute__((noinline)) static void require_stack(fiber* f) {
  if ((char*)__builtin_frame_address(0) < f->stack_limit) f->context.worker->library->overflow(f->context.worker);
}

// A thread's `fiber` lies at the top of its stack.
INLINE bool anyhip_is_local(context* c, const char* address) {
  return c->fiber && address >= c->fiber->stack_limit && address < (char*)c->fiber;
}

INLINE void anyhip_check_stack(context* c) {
  if (c->fiber) require_stack(c->fiber);
}

// With a `mask` of 0, a lane meets whichever others come to the same `site`. Sites number a
// function's meetings in the order in which a warp in step would reach them.
static inline INLINE lane_set meet(seat* s, uint32_t site, meeting kind, lane_set mask, uint64_t value) {
  warp* w = s->warp;
  w->call[s->lane] = site * KINDS + kind, w->mask[s->lane] = mask, w->height[s->lane] = s->height;
  if (kind >= SHUFFLE) w->value[s->lane] = value;
  if (kind == MATCH) w->high_half[s->lane] = value >> 32;
  run_next(s, &w->stopped[s->lane]);
  return s->warp->result[s->lane];
}

INLINE void anyhip_step(context* c, uint32_t site, seat* s) {
  if (s->warp) meet(s, site, STEP, 0, 0);
}

INLINE void anyhip_warp_sync(context* c, lane_set mask, uint32_t site, seat* s) { meet(s, site, SYNC, mask, 0); }
INLINE lane_set anyhip_active_mask(context* c, uint32_t site, seat* s) { return meet(s, site, ACTIVE_MASK, 0, 0); }

INLINE uint32_t anyhip_shuffle(context* c, lane_set mask, uint32_t value, uint32_t source, uint32_t site, seat* s) {
  lane_set lanes = meet(s, site, SHUFFLE, mask, value);
  return s->warp->shuffled[lanes >> source % WARP & 1 ? source % WARP : s->lane];
}

INLINE lane_set anyhip_ballot(context* c, lane_set mask, uint32_t predicate, uint32_t site, seat* s) {
  return meet(s, site, BALLOT, mask, predicate != 0);
}

INLINE lane_set anyhip_match(context* c, lane_set mask, uint64_t value, uint32_t site, seat* s) {
  return meet(s, site, MATCH, mask, value);
}

#define FOR_EACH_LANE(lane, lanes) \
  for (lane_set rest = (lanes), lane; rest && (lane = lowest(rest), true); rest &= rest - 1)

// One of a warp's arrays, as a vector.
#define OF_ALL(array)                                                                      \
  ({                                                                                       \
    typedef __typeof__(array[0]) entries __attribute__((ext_vector_type(WARP), aligned(4), may_alias)); \
    *(entries*)array;                                                                      \
  })
typedef bool flags __attribute__((ext_vector_type(WARP)));
#define LANES_WHERE(comparison) __builtin_bit_cast(lane_set, __builtin_convertvector(comparison, flags))
#define LANES_WITH(array, wanted) LANES_WHERE(OF_ALL(array) == (wanted))

static inline INLINE lane_set lanes_for(const warp* w, uint32_t kind) {
  return LANES_WHERE((OF_ALL(w->call) & (KINDS - 1)) == kind);
}

// Ends a meeting of lanes that all came for the same thing.
static inline INLINE void conclude(warp* w, lane_set lanes) {
  meeting kind = w->call[lowest(lanes)] % KINDS;
  if (kind == MATCH) {
    FOR_EACH_LANE(own, lanes) {
      lane_set alike = LANES_WITH(w->value, w->value[own]) & LANES_WITH(w->high_half, w->high_half[own]);
      w->result[own] = lanes & alike & (w->mask[own] ?: lanes);
    }
  } else if (kind == BALLOT) {
    lane_set votes = lanes & ~LANES_WITH(w->value, 0);
    FOR_EACH_LANE(lane, lanes) w->result[lane] = votes & (w->mask[lane] ?: lanes);
  } else if (kind == SHUFFLE || kind == ACTIVE_MASK) {
    if (kind == SHUFFLE) __builtin_memcpy(w->shuffled, w->value, sizeof w->value);
    if (lanes == (lane_set)-1) {
      __builtin_memset(w->result, -1, sizeof w->result);
    } else {
      FOR_EACH_LANE(lane, lanes) w->result[lane] = lanes;
    }
  }
  w->meeting &= ~lanes, w->ready |= lanes;
}

// Ends the meetings that all the lanes named have come to, wherever in the code each one is.
static void conclude_complete(warp* w) {
  lane_set live = w->meeting | w->yielded | w->at_barrier;
  for (lane_set left = w->meeting & ~LANES_WITH(w->mask, 0); left;) {
    lane_set mask = w->mask[lowest(left)];
    lane_set alike = left & lanes_for(w, w->call[lowest(left)] % KINDS) & LANES_WITH(w->mask, mask);
    left &= ~alike;
    if (!(mask & live & ~alike)) conclude(w, alike);
  }
}

// Of these lanes, lets those go on that are furthest behind, as hardware that runs a warp in step
// would. A lane that is deeper in calls is behind one that has returned.
static void conclude_earliest(warp* w, lane_set lanes) {
  uint64_t earliest = UINT64_MAX;
  lane_set behind = 0;
  while (lanes) {
    uint32_t height = w->height[lowest(lanes)], call = w->call[lowest(lanes)];
    lane_set together = lanes & LANES_WITH(w->height, height) & LANES_WITH(w->call, call);
    uint64_t place = (uint64_t)height << 32 | call / KINDS;
    if (place < earliest) earliest = place, behind = together;
    lanes &= ~together;
  }
  conclude(w, behind);
}

// The lanes that have waited long enough for those that spin.
static lane_set impatient(const warp* w, anyhip_worker* worker) {
  if (w->turns_spun < STEP_PATIENCE_TURNS) return 0;
  lane_set unnamed = w->meeting & LANES_WITH(w->mask, 0);
  lane_set stepping = unnamed & lanes_for(w, STEP);
  if (unnamed == stepping) return stepping;
  return worker->library->clock(worker) - w->spinning_since > PATIENCE_NS ? unnamed : stepping;
}

// Runs a warp until each lane has yielded, finished or reached a barrier, or waits for one that has
// yielded.
static void run_warp(warp* w, anyhip_worker* worker) {
  while (w->ready) {
    lane_set running = w->ready;
    run_next(&(seat){w}, &w->stopped[WARP]);
    w->meeting |= running & ~(w->yielded | w->at_barrier | w->finished);
    if (!w->meeting) break;
    conclude_complete(w);
    if (w->ready) continue;
    lane_set lanes = w->yielded ? impatient(w, worker) : w->meeting;
    w->has_parted |= w->yielded && lanes;
    // A lane that was left behind in a spin may seem to be ahead, so no mask is broken while it can go on.
    if (w->has_parted) lanes = lanes & LANES_WITH(w->mask, 0) ?: lanes;
    if (lanes) conclude_earliest(w, lanes);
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
  uint64_t stack_stride, shared_at, warps_at;
} fiber_kernel;

static void start_block(const fiber_kernel* k, context* c, char* memory, uint64_t number) {
  uint32_t threads = block_threads(&c->launch);
  warp* warps = (warp*)(memory + k->warps_at);
  c->block = position(c->launch.grid, number);
  place_block(c, memory + k->shared_at, anyhip_facts.static_shared);
  for (uint32_t t = 0; t < threads; t += WARP) {
    warp* w = &warps[t / WARP];
    w->ready = (lane_set)-1 >> (WARP - least(threads - t, WARP));
    w->meeting = w->finished = w->yielded = w->at_barrier = w->turns_spun = w->has_parted = 0;
    w->block = c, w->first_thread = t;
  }
}

// Gives a warp's lanes their stacks, from `bottom` up.
static void start_warp(const fiber_kernel* k, warp* w, char* bottom) {
  // As after a call, a stack is 8 bytes off its alignment.
  for (uint32_t lane = 0; lane < WARP; ++lane, bottom += k->stack_stride) {
    w->stopped[lane] = (resumption){gpu_thread, bottom + k->stack_stride - 8, bottom + LIBRARY_STACK};
  }
}

static anyhip_progress fibers_turn(anyhip_turns* turns, char* memory, uint64_t number, uint32_t is_new) {
  const fiber_kernel* k = (fiber_kernel*)turns;
  warp *first = (warp*)(memory + k->warps_at), *end = first + (block_threads(&k->context.launch) + WARP - 1) / WARP;
  context* c = (context*)end;
  if (is_new) *c = k->context, start_block(k, c, memory, number);
  note_block(c);
  for (char* free_stacks = memory;; is_new = false) {
    lane_set yielded = 0, at_barrier = 0;
    for (warp* w = first; w < end; ++w) {
      if (is_new) start_warp(k, w, free_stacks);
      w->ready |= w->yielded, w->yielded = 0;
      run_warp(w, c->worker);
      // A warp that ends in one go leaves its stacks, which are in the cache, to the next.
      if (is_new && w->meeting | w->yielded | w->at_barrier) free_stacks += WARP * k->stack_stride;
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
  k.warps_at = k.shared_at + block_bytes(launch, anyhip_facts.static_shared);
  k.turns = (anyhip_turns){fibers_turn, k.warps_at + warps * sizeof(warp) + sizeof(context), gpu_shared_bytes(launch)};
  worker->library->take_turns(worker, launch, first, last, &k.turns);
}
