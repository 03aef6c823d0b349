"""PTX as input: turned into IR that every target can lower."""
