"""The seam between HIP's rules and a device, and the back ends beneath it."""
