"""The handlers of cuSOLVER's dense part, hipSOLVER and rocSOLVER."""
