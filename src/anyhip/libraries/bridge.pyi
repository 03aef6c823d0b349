ANSWER: int  # The address of the C function that capi/shim/libraries.cpp calls.
