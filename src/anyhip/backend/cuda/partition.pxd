from anyhip.base.commands cimport Command, Copy, Fill, Launch


cpdef bint is_native(Command command) noexcept
