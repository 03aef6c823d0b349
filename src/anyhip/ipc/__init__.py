"""Memory, events and pools that processes share.

An exporter issues a `Handle` for a cell of its ledger, a shared file. An importer maps that file
and holds the cell by a lock on it, which the kernel drops if the importer dies. The exporter keeps
what a cell describes for as long as anyone holds it. Neither side waits for the other's Python.
"""
