// The slow path: each thread has a stack of its own, so it can wait anywhere, and alone.
#include "context.h"

typedef enum { READY, YIELDED, MEETING, AT_BARRIER, DONE } status;
// STEP keeps lanes in step where the program counts on that without saying so.
typedef enum { STEP, ACTIVE_MASK, SYNC, SHUFFLE, BALLOT, MATCH } meeting;

struct fiber {
  context context;
  void *stack, *scheduler;  // Where each was left.
  uint64_t* canary;
  bool has_read_clock;
  status status;
  // While it meets other lanes of its warp.
  meeting kind;
  uint32_t mask, source, result;
  uint64_t value;
  uint64_t place;  // Of lanes in different places, those at the lowest are behind.
};

static const uint64_t CANARY = 0x5ca1ab1e0ddba115;
// How long `__activemask()` waits for lanes that spin, in case it is what they spin for.
static const uint64_t PATIENCE_NS = 200000000;
enum { SAVED_REGISTERS = 6 };

void anyhip_kernel(context*);

__attribute__((naked, noinline)) static void switch_stacks(void** from, void* to) {
  __asm__(
      "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
      "mov %rsp, (%rdi); mov %rsi, %rsp\n"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
      "mov %rbx, %rdi\n"  // A new fiber finds its argument here.
      "pop %rax; jmp *%rax");
}

static void suspend(fiber* f, status why) {
  f->status = why;
  switch_stacks(&f->stack, f->scheduler);
  __asm__ volatile("" ::: "memory");
}

static void begin(fiber* f) {
  anyhip_kernel(&f->context);
  suspend(f, DONE);
}

void anyhip_barrier(context* c) { suspend(c->fiber, AT_BARRIER); }
void anyhip_exit(context* c) { suspend(c->fiber, DONE); }
void anyhip_yield(context* c) { suspend(c->fiber, YIELDED); }

// A lane that is deeper in calls is behind one that has returned. `site` orders one function.
__attribute__((noinline)) static uint32_t meet(fiber* f, meeting kind, uint32_t mask, uint64_t value, uint32_t source,
                                               uint32_t site) {
  f->kind = kind, f->mask = mask, f->value = value, f->source = source % WARP;
  f->place = (uint64_t)((char*)__builtin_frame_address(0) - (char*)f->canary) << 32 | site;
  suspend(f, MEETING);
  return f->result;
}

#define MEET(kind, mask, value, source)                             \
  uint32_t result = meet(c->fiber, kind, mask, value, source, site); \
  __asm__ volatile("") /* Not a tail call, which would change the depth. */

// A kernel on the fast path may call a function of the module's image that has only these.
INLINE void anyhip_step(context* c, uint32_t site) {
  if (!c->fiber) return;
  MEET(STEP, 0, 0, 0);
}

INLINE void anyhip_warp_sync(context* c, uint32_t mask, uint32_t site) { MEET(SYNC, mask, 0, 0); }

INLINE uint32_t anyhip_active_mask(context* c, uint32_t site) {
  MEET(ACTIVE_MASK, 0, 0, 0);
  return result;
}

INLINE uint32_t anyhip_shuffle(context* c, uint32_t mask, uint32_t value, uint32_t source, uint32_t site) {
  MEET(SHUFFLE, mask, value, source);
  return result;
}

INLINE uint32_t anyhip_ballot(context* c, uint32_t mask, uint32_t predicate, uint32_t site) {
  MEET(BALLOT, mask, predicate != 0, 0);
  return result;
}

INLINE uint32_t anyhip_match(context* c, uint32_t mask, uint64_t value, uint32_t site) {
  MEET(MATCH, mask, value, 0);
  return result;
}

#define FOR_EACH_LANE(lane, lanes) \
  for (uint32_t rest = (lanes), lane; rest && (lane = __builtin_ctz(rest), true); rest &= rest - 1)

static uint32_t holding(fiber* warp, uint32_t lanes, uint64_t value) {
  uint32_t found = 0;
  FOR_EACH_LANE(lane, lanes) found |= (uint32_t)(warp[lane].value == value) << lane;
  return found;
}

static void conclude(fiber* warp, uint32_t lanes) {
  uint32_t votes = holding(warp, lanes, 1);
  FOR_EACH_LANE(lane, lanes) {
    fiber* f = &warp[lane];
    if (f->kind == SHUFFLE)
      f->result = (lanes >> f->source & 1 ? &warp[f->source] : f)->value;
    else if (f->kind == BALLOT)
      f->result = votes & f->mask;
    else if (f->kind == MATCH)
      f->result = holding(warp, lanes, f->value) & f->mask;
    else
      f->result = lanes;
    f->status = READY;
  }
}

// Ends the meetings that all the lanes named have come to, wherever in the code each one is.
static bool conclude_complete(fiber* warp, uint32_t waiting, uint32_t live) {
  bool any = false;
  while (waiting) {
    fiber* first = &warp[__builtin_ctz(waiting)];
    uint32_t alike = 0;
    FOR_EACH_LANE(lane, waiting) {
      alike |= (uint32_t)(warp[lane].kind == first->kind && warp[lane].mask == first->mask) << lane;
    }
    waiting &= ~alike;
    if (first->mask && !(first->mask & live & ~alike)) conclude(warp, alike), any = true;
  }
  return any;
}

// Lets the lanes that are furthest behind go on, as hardware that runs a warp in step would.
static bool conclude_earliest(fiber* warp, uint32_t waiting, meeting most) {
  uint64_t earliest = UINT64_MAX;
  uint32_t lanes = 0;
  FOR_EACH_LANE(lane, waiting) {
    if (warp[lane].kind > most) continue;
    if (warp[lane].place < earliest) earliest = warp[lane].place, lanes = 0;
    lanes |= (uint32_t)(warp[lane].place == earliest) << lane;
  }
  conclude(warp, lanes);
  return lanes;
}

// Runs a warp until each lane has yielded, finished or reached a barrier, or waits for one that has
// yielded. Returns a bit for each status that is left.
static uint32_t run_warp(fiber* warp, uint32_t count, bool impatient) {
  for (;;) {
    uint32_t statuses = 0, waiting = 0, live = 0;
    for (uint32_t lane = 0; lane < count; ++lane) {
      fiber* f = &warp[lane];
      if (f->status == READY) {
        switch_stacks(&f->scheduler, f->stack);
        __asm__ volatile("" ::: "memory");
        if (*f->canary != CANARY) f->context.worker->library->trap(f->context.worker);
      }
      statuses |= 1 << f->status;
      waiting |= (uint32_t)(f->status == MEETING) << lane;
      live |= (uint32_t)(f->status != DONE) << lane;
    }
    meeting most = !(statuses & 1 << YIELDED) ? MATCH : impatient ? ACTIVE_MASK : STEP;
    if (!conclude_complete(warp, waiting, live) && !conclude_earliest(warp, waiting, most)) return statuses;
  }
}

static void run_block(context* c, fiber* fibers, uint32_t threads) {
  uint64_t since = 0;  // When threads began to yield.
  for (bool impatient = false;;) {
    uint32_t statuses = 0;
    for (uint32_t t = 0; t < threads; t += WARP) {
      statuses |= run_warp(fibers + t, least(threads - t, WARP), impatient);
    }
    if (statuses == 1 << DONE) return;
    status next = statuses & 1 << YIELDED ? YIELDED : AT_BARRIER;
    for (fiber* f = fibers; f < fibers + threads; ++f) {
      if (f->status == next) f->status = READY;
      if (f->context.sleep > c->sleep) c->sleep = f->context.sleep;
      f->context.sleep = 0;
    }
    if (next == YIELDED) pause_block(c);
    uint64_t now = next == YIELDED ? c->worker->library->clock(c->worker) : 0;
    if (!since || !now) since = now;
    impatient = now - since > PATIENCE_NS;
  }
}

void anyhip_run_fibers(const anyhip_launch* launch, anyhip_worker* worker, uint64_t first, uint64_t last,
                       void* arguments, uint64_t argument_bytes, const facts* p) {
  context c = new_context(launch, worker, arguments, argument_bytes);
  uint32_t threads = block_threads(launch);
  // Stacks lie a line off whole pages, so that their tops spread over the cache.
  uint64_t stride = whole_lines(p->private_bytes) | LINE, fibers_at = block_bytes(launch, p->static_shared);
  // One stack more lies unused below the rest, so that an overflow is seen before it does harm.
  uint64_t stacks_at = fibers_at + whole_lines(threads * sizeof(fiber)) + stride;
  char* scratch = worker->library->scratch(worker, stacks_at + threads * stride);
  fiber* fibers = (fiber*)(scratch + fibers_at);
  place_block(&c, scratch, p->static_shared);
  for (c.block = position(launch->grid, first); first < last; ++first, advance(&c.block, launch->grid)) {
    for (uint32_t t = 0; t < threads; ++t) {
      fiber* f = &fibers[t];
      char* bottom = scratch + stacks_at + t * stride;
      // What `switch_stacks` pops, under a return address that is never used.
      void** stack = (void**)(bottom + stride - LINE) - (SAVED_REGISTERS + 2);
      stack[SAVED_REGISTERS - 2] = f;
      stack[SAVED_REGISTERS] = begin;
      *f = (fiber){.context = c, .stack = stack, .canary = (uint64_t*)bottom};
      *f->canary = CANARY;
      f->context.index = t, f->context.fiber = f, f->context.has_read_clock = &f->has_read_clock;
    }
    run_block(&c, fibers, threads);
  }
}
