"""The handlers of cuFFT and hipFFT."""
