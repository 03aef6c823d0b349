"""Coverage of device code, as it is reported."""
