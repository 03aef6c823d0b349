"""Profiler control. No profiler is attached by anyhip, so there is nothing to start or stop."""


def hipProfilerStart() -> None:
    pass


hipProfilerStop = hipProfilerStart
