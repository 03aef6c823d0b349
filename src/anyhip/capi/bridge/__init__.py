"""How C calls enter Python: their words, handles, structs and result codes."""
