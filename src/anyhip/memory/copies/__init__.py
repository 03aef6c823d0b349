"""Copies and fills: `checks` makes them, `routing` picks a device, `submission` runs them."""
