"""What depends on the environment or on the process's life, each in a process of its own."""

import pytest
from support import run_python


@pytest.fixture
def run(devices_variable):
    return lambda script, **more: run_python(script, ANYHIP_DEVICES=devices_variable, **more)


def test_streams_may_outnumber_queues(run):  # STR-6, DBG-8, LOCK-3
    run(
        """
        import random
        from concurrent.futures import ThreadPoolExecutor
        import anyhip as hip

        def work(seed):
            rng, streams, seen = random.Random(seed), [hip.Stream()], []
            for number in range(300):
                stream = hip.Stream(blocking=rng.random() < 0.5)
                stream.wait(streams[-1])
                stream.call(seen.append, number)
                streams = [*streams[-5:], stream]
                if rng.random() < 0.1:
                    rng.choice([*streams, hip]).synchronize()
            stream.synchronize()
            assert seen == list(range(300))

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(work, range(4)))
        assert len(hip.Device()._core.queues._users) == 2
        """,
        HIP_MAX_QUEUES="2",
    )


def test_a_stream_takes_over_an_idle_queue(run):  # STR-6
    run(
        """
        import anyhip as hip
        from support import held
        gated = hip.Stream()
        with held(gated):
            for stream in [hip.Stream() for _ in range(10)]:
                assert stream.query()
                stream.call(int)
                stream.synchronize()
        """,
        HIP_MAX_QUEUES="2",
    )


@pytest.mark.parametrize(
    ("variables", "waits"),
    [
        ({}, []),
        ({"HIP_LAUNCH_BLOCKING": "1"}, ["after kernel one", "after kernel two"]),
        ({"HIP_LAUNCH_BLOCKING_KERNELS": "two,on,absent"}, ["after kernel two"]),
        ({"HIP_API_BLOCKING": "1"}, ["after a memset", "after a copy"]),
        ({"HIP_FORCE_SYNC_COPY": "1"}, ["after a copy"]),
        ({"AMD_SERIALIZE_KERNEL": "1"}, ["before kernel one", "before kernel two"]),
        ({"AMD_SERIALIZE_COPY": "3"}, ["before a copy", "after a copy"]),
    ],
)
def test_blocking_switches(run, variables, waits):  # DBG-2 to DBG-5, DBG-9
    script = """
        import anyhip as hip
        module = hip.compile("__global__ void one() {} __global__ void two() {}")
        with hip.Stream() as stream:
            x, y = hip.empty(8), hip.empty(8)

            def work():
                module.kernel("one")[1, 1]()
                module.kernel("two")[1, 1]()
                x.fill(0)
                y.copy_from(x)

            work()
            with stream.capture():
                work()
    """
    lines = run(script, HIP_DB="sync", **variables).stderr.splitlines()
    assert lines == [f"anyhip sync: LAUNCH_BLOCKING: waiting {wait}" for wait in waits]


def test_a_blocking_launch_returns_with_its_stream_drained(run):  # DBG-2
    script = """
        import time
        import anyhip as hip
        kernel, seen = hip.compile("__global__ void k() {}").kernel("k"), []
        kernel[1, 1]()
        hip.current_stream().call(lambda: (time.sleep(0.1), seen.append(1)))
        kernel[1, 1]()
        assert seen
    """
    run(script, CUDA_LAUNCH_BLOCKING="1")


def test_exit_drains_work_and_keeps_the_status(run):  # LOCK-6
    script = """
        import sys, time
        import anyhip as hip
        stream = hip.Stream()
        stream.call(time.sleep, 0.1)
        stream.call(print, "drained")
        sys.exit(7)
    """
    result = run(script, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (7, "drained\n", "")


def test_a_forked_child_is_told_to_spawn(run):  # LOCK-7
    script = """
        import os, sys
        import anyhip as hip
        from support import held
        x, stream = hip.array([1, 2, 3]), hip.Stream()
        with held(stream):
            if os.fork() == 0:
                for call in x.numpy, stream.synchronize, hip.Stream:
                    try:
                        call()
                    except hip.Error as error:
                        print("spawn" in str(error))
                del x
                sys.exit(0)
            assert os.wait()[1] == 0
        print(x.numpy())
    """
    assert run(script).stdout == "True\nTrue\nTrue\n[1 2 3]\n"


def test_forking_before_the_first_call_is_safe(run):  # LOCK-7
    script = """
        import os
        import anyhip as hip
        from anyhip import array
        child = os.fork()
        assert array([1, 2]).numpy().sum() == 3
        assert child == 0 or os.wait()[1] == 0
    """
    run(script)


def test_ctrl_c_interrupts_a_wait(run):
    script = """
        import os, signal, threading
        import anyhip as hip
        from support import held
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        stream = hip.Stream()
        with held(stream):
            for wait in stream.synchronize, stream.record().synchronize, hip.synchronize:
                try:
                    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
                    wait()
                except KeyboardInterrupt:
                    print("interrupted")
        stream.synchronize()
    """
    assert run(script).stdout == "interrupted\n" * 3


def test_a_python_built_without_memfd_serves_as_well():
    script = """
        import fcntl, os
        for module, prefixes in (os, ("memfd", "MFD_")), (fcntl, ("F_SEAL", "F_ADD_S", "F_GET_S")):
            for name in [name for name in vars(module) if name.startswith(prefixes)]:
                delattr(module, name)
        import anyhip as hip
        print(hip.array([1, 2]).numpy())
    """
    assert run_python(script, ANYHIP_DEVICES="cpu").stdout == "[1 2]\n"
