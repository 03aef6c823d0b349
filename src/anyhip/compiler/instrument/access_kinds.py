"""What instrumented kernels and the checker agree on."""

# What an access does. With none of these it is a plain read.
WRITES = 1
ATOMIC = 2
POLLS = 4  # It is repeated until somebody else has written.
SIGNALS = 8  # It is a write of the kind that the host may poll for.

# Where an address comes from, if not from the kernel's argument at some offset.
UNKNOWN, VARIABLE = -1, -2

# As in compiler/instrument/native/access_log.h.
REGION_BITS, HOST_REGION = 44, 2
