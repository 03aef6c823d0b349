"""Where memory lies under the checker. native/regions.h describes it, with the same numbers."""

REGION_BITS, WATCHED_REGION = 44, 2

REGION_BYTES = 1 << REGION_BITS  # Also the distance from an address to its twin.
HOST_START = WATCHED_REGION * REGION_BYTES
DEVICE_START = HOST_START + REGION_BYTES // 2
REGION_END = HOST_START + REGION_BYTES


def is_watched(address: int) -> bool:
    return HOST_START <= address < REGION_END


def in_host_region(address: int) -> bool:
    return HOST_START <= address < DEVICE_START


def for_device(address: int) -> int:
    """The address at which a byte is never protected."""
    return address + REGION_BYTES if HOST_START <= address < REGION_END else address
