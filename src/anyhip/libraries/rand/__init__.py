"""The handlers of cuRAND and hipRAND. They launch kernels of our own, on every device."""
