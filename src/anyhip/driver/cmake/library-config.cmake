# find_package(@NAME@). ROCm's libraries put their targets in one of two namespaces.
include("${CMAKE_CURRENT_LIST_DIR}/../hip/hip-config.cmake")
set(@NAME@_INCLUDE_DIR [[@ROOT@/include]])
set(@NAME@_INCLUDE_DIRS [[@ROOT@/include]])
set(@NAME@_LIBRARIES roc::@NAME@)

foreach(_target roc::@NAME@ hip::@NAME@)
  if(NOT TARGET ${_target})
    add_library(${_target} INTERFACE IMPORTED)
    target_link_libraries(${_target} INTERFACE [[@LIBRARY@]] hip::host)
  endif()
endforeach()
