// Two processes play ping-pong with interprocess events, and one opens the other's handles.
// The same source is built with anyhip and with NVIDIA's compiler.
#include <cuda_runtime.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call) \
    if (const cudaError_t error = (call)) fprintf(stderr, "%s: %d\n", #call, int(error)), exit(1)

struct Board {
    std::atomic<int> turn;
    cudaIpcEventHandle_t events[2];
    cudaIpcMemHandle_t memory;
};

Board* board;
int side, turn;

__global__ void step(int* counter) { ++*counter; }

// Both processes make the same calls, and each runs the action of its own side.
template <class Action>
void play(int player, Action action) {
    while (board->turn < turn) sched_yield();
    ++turn;
    if (player == side) action(), board->turn = turn;
}

template <class Action>
double microseconds(Action action) {
    const auto start = std::chrono::steady_clock::now();
    action();
    const auto end = std::chrono::steady_clock::now();
    return std::chrono::duration<double, std::micro>(end - start).count();
}

void report(const char* name, std::vector<double> times) {
    std::sort(times.begin(), times.end());
    if (side) printf("%s\t%f\n", name, times[times.size() / 2]), fflush(stdout);
}

template <class Move>
void ping_pong(const char* name, Move move) {
    constexpr int rounds = 20;
    std::vector<double> times(9);
    for (double& time : times) {
        time = microseconds([&] {
            for (int round = 0; round < 2 * rounds; ++round) play(round % 2, move);
            CHECK(cudaDeviceSynchronize());
        }) / rounds;
    }
    report(name, times);
}

void export_new() {
    void* data;
    CHECK(cudaMalloc(&data, 4096));
    CHECK(cudaIpcGetMemHandle(&board->memory, data));
}

void time_opening(const char* name, int more_exports) {
    play(0, [&] {
        for (int count = 0; count < more_exports; ++count) export_new();
    });
    std::vector<double> times(31);
    for (double& time : times) {
        play(0, export_new);
        play(1, [&] {
            void* data;
            time = microseconds([&] {
                CHECK(cudaIpcOpenMemHandle(&data, board->memory, cudaIpcMemLazyEnablePeerAccess));
            });
            CHECK(cudaIpcCloseMemHandle(data));
        });
    }
    report(name, times);
}

int main() {
    const int access = PROT_READ | PROT_WRITE, kind = MAP_SHARED | MAP_ANONYMOUS;
    board = static_cast<Board*>(mmap(nullptr, sizeof(Board), access, kind, -1, 0));
    side = fork() == 0;
    alarm(60);
    cudaEvent_t mine, theirs;
    cudaStream_t stream;
    int* counter;
    CHECK(cudaMalloc(&counter, sizeof(int)));
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaEventCreateWithFlags(&mine, cudaEventInterprocess | cudaEventDisableTiming));
    for (int player : {0, 1}) {
        play(player, [&] { CHECK(cudaIpcGetEventHandle(&board->events[side], mine)); });
        play(!player, [&] { CHECK(cudaIpcOpenEventHandle(&theirs, board->events[!side])); });
    }
    ping_pong("ping-pong, hosts wait", [&] {
        CHECK(cudaEventSynchronize(theirs));
        CHECK(cudaEventRecord(mine, stream));
    });
    ping_pong("ping-pong, streams wait", [&] {
        CHECK(cudaStreamWaitEvent(stream, theirs, 0));
        CHECK(cudaEventRecord(mine, stream));
    });
    ping_pong("ping-pong, streams wait and run a kernel", [&] {
        CHECK(cudaStreamWaitEvent(stream, theirs, 0));
        step<<<1, 1, 0, stream>>>(counter);
        CHECK(cudaEventRecord(mine, stream));
    });
    time_opening("open, no earlier exports", 0);
    time_opening("open, 10,000 earlier exports", 10'000);
    int status = 0;
    return side ? 0 : wait(&status) < 0 || status != 0;
}
