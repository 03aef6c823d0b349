"""The checker: finds unordered accesses, and accesses outside an allocation's bytes or life."""
