"""Devices, streams, events and modules."""
