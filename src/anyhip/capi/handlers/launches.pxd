from anyhip.base.commands cimport Launch, Shape, make_shape
from anyhip.capi.bridge.launch_arguments cimport pack
from anyhip.runtime.kernel cimport Kernel
from anyhip.runtime.stream cimport Stream

cdef Shape _shape(tuple grid, tuple block, size_t shared, bint cooperative)
cdef Launch _launch(Kernel kernel, Shape shape, Stream stream, size_t pointers, size_t extra)
cdef Launch _module_launch(Kernel kernel, Shape shape, Stream stream, size_t pointers, size_t extra)
