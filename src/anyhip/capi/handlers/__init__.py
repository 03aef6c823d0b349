"""The handlers of C calls, in one module for each family of the table."""
