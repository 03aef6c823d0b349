// The library as a guest in a process: its start, tracers, fork and exit.
// The argument is module.hip as a shared library.
#include <dirent.h>
#include <dlfcn.h>
#include <hip/hip_api_trace.h>
#include <signal.h>

#include <clocale>

#include "named_cases.h"

static bool has_python() { return dlsym(RTLD_DEFAULT, "Py_IsInitialized"); }

static int thread_count() {
    int entries = 0;
    for (DIR* tasks = opendir("/proc/self/task"); readdir(tasks);) ++entries;
    return entries - 2;
}

static void say(void* text) { std::puts(static_cast<const char*>(text)); }

static int registered_kernels;

__attribute__((constructor(101))) static void trace_registration() {
    CHECK(anyhipRegisterTracer([](const anyhipTables* tables, void*) {
        static auto inner = tables->compiler->__hipRegisterFunction_fn;
        tables->compiler->__hipRegisterFunction_fn = [](auto... arguments) {
            ++registered_kernels;
            inner(arguments...);
        };
    }, nullptr));
}

CASE(registration_starts_neither_python_nor_a_thread) {
    EXPECT(registered_kernels == 2 && !has_python() && thread_count() == 1);
    CHECK(hipGetLastError());
    EXPECT(!has_python());
    CHECK(hipInit(0));
    EXPECT(has_python());
}

CASE(the_locale_and_signals_stay_as_they_were) {
    const auto numbers = {SIGINT, SIGPIPE, SIGXFSZ, SIGTERM, SIGCHLD};
    for (int number : numbers) signal(number, SIG_DFL);
    EXPECT(download(device_ints(1, 1), 1)[0] == 1 && !strcmp(setlocale(LC_ALL, nullptr), "C"));
    for (int number : numbers) EXPECT(signal(number, SIG_DFL) == SIG_DFL);
}

CASE(many_threads_may_make_the_first_call) {
    std::vector<std::thread> threads;
    for (int index = 0; index < 8; ++index) threads.emplace_back([] { new_stream(); });
    for (std::thread& thread : threads) thread.join();
    EXPECT(download(device_ints(1, 2), 1)[0] == 2);
}

CASE(both_sides_of_an_early_fork_work) {
    Peer peer;
    EXPECT(download(device_ints(1, 4), 1)[0] == 4);
    if (!peer.is_child()) peer.expect_child_succeeds();
}

CASE(a_library_may_be_closed_with_its_kernel_pending_and_opened_again) {  // MOD-3
    int* out = pinned_ints(1);
    for (int round = 0; round < 3; ++round) {
        void* library = dlopen(argument, RTLD_NOW);
        EXPECT(library);
        *out = 0;
        hold(nullptr, 10);
        CHECK(((hipError_t(*)(int*))dlsym(library, "launch_answer"))(out));
        dlclose(library);
        CHECK(hipDeviceSynchronize());
        EXPECT(*out == 42);
    }
}

CASE(a_tracer_sees_each_call_once_and_no_inner_one) {  // TRACE-1, TRACE-4
    static int creations, inner_creations;
    static hipError_t result;
    static HipDispatchTable before;
    CHECK(anyhipRegisterTracer([](const anyhipTables* tables, void*) {
        EXPECT(tables->runtime->size == sizeof(HipDispatchTable));
        EXPECT(tables->compiler->size == 8 + 8 * 11);
        EXPECT(tables->runtimeStepVersion == HIP_RUNTIME_API_TABLE_STEP_VERSION);
        before = *tables->runtime;
        tables->runtime->hipStreamCreate_fn = [](hipStream_t* stream) {
            ++creations;
            return result = before.hipStreamCreate_fn(stream);
        };
        tables->runtime->hipStreamCreateWithPriority_fn = [](auto... arguments) {
            ++inner_creations;
            return before.hipStreamCreateWithPriority_fn(arguments...);
        };
    }, nullptr));
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    EXPECT_ERROR(hipStreamCreate(nullptr), hipErrorInvalidValue);
    EXPECT(creations == 2 && inner_creations == 0 && result == hipErrorInvalidValue);
}

// The cases below are judged by what they print and return.

CASE(shown_late_fork) {
    int* data = device_ints(1, 6);
    Gate gate(new_stream());
    const pid_t child = fork();
    if (!child) {
        EXPECT(hipDeviceSynchronize() == hipErrorNotInitialized && hipFree(data) != hipSuccess);
        std::exit(0);
    }
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    gate.open();
    EXPECT(download(data, 1)[0] == 6);
}

CASE(shown_exit_with_work_pending) {
    static struct Late {
        ~Late() {
            hold(nullptr);
            (void)hipLaunchHostFunc(nullptr, say, (void*)"from a destructor");
        }
    } late;
    hipStream_t stream = new_stream();
    hold(stream);
    CHECK(hipLaunchHostFunc(stream, say, (void*)"from main"));
    std::exit(7);
}

CASE(shown_exit_from_another_thread) {
    std::thread([] {
        hold(new_stream());
        std::exit(7);
    }).join();
}

CASE(shown_exit_from_a_host_function) {
    CHECK(hipLaunchHostFunc(new_stream(), [](void*) { std::exit(7); }, nullptr));
    pause();
}

CASE(shown_calls) {
    int count = -1;
    const hipError_t status = hipGetDeviceCount(&count);
    std::printf("%s %d\n", hipGetErrorName(status), count);
    if (status != hipSuccess) return;
    LAUNCH(fill, 128, nullptr, nullptr, 0, 0);
    EXPECT_ERROR(hipStreamCreateWithFlags(nullptr, 1), hipErrorInvalidValue);
}
