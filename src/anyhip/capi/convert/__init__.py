"""The C API's descriptions of things, turned into the runtime's values and back."""
