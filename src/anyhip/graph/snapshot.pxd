cimport cython

from anyhip.graph.model cimport Graph, Node
from anyhip.graph.work cimport Work


@cython.final
cdef class Snapshot:
    cdef readonly list works, after, nodes
    cdef readonly dict first, last, objects
    cdef readonly object origin

    @cython.locals(node=Node, work=Work)
    cpdef dict changes(self, Snapshot other, Node holder=*)


cdef tuple _positions(dict nodes, dict known)
cpdef void check_successor(Work old, Work new, Node node)
