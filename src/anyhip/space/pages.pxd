cpdef void pack(
    size_t target, size_t source, size_t width, size_t height, size_t depth, size_t row, size_t slice,
) noexcept
