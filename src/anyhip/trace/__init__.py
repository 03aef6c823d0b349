"""The timeline: host calls, device work and pool counters, for Perfetto."""
