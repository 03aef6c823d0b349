cpdef str string(size_t address)
cpdef size_t keep(str text) except 0
