# find_package(hip), find_package(hiprtc) and enable_language(HIP) all read this file.
set(HIP_VERSION "@VERSION@")
set(HIP_VERSION_MAJOR @MAJOR@)
set(HIP_VERSION_MINOR @MINOR@)
set(HIP_PLATFORM amd)
set(HIP_COMPILER clang)
set(HIP_RUNTIME rocclr)
set(HIP_HIPCC_EXECUTABLE [[@ROOT@/bin/hipcc]])
set(HIP_HIPCONFIG_EXECUTABLE [[@ROOT@/bin/hipconfig]])
foreach(_package hip HIP hiprtc)
  set(${_package}_INCLUDE_DIR [[@ROOT@/include]])
  set(${_package}_INCLUDE_DIRS [[@ROOT@/include]])
  set(${_package}_LIB_INSTALL_DIR [[@ROOT@/lib]])
  set(${_package}_BIN_INSTALL_DIR [[@ROOT@/bin]])
  set(${_package}_LIBRARIES hip::host hip::device)
endforeach()
set(hiprtc_LIBRARIES hiprtc::hiprtc)
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)

if(TARGET hip::amdhip64)
  return()
endif()

# The library's own path, so that built programs do not depend on this folder.
add_library(hip::amdhip64 SHARED IMPORTED)
set_target_properties(hip::amdhip64 PROPERTIES
  IMPORTED_LOCATION [[@LIBRARY@]]
  INTERFACE_INCLUDE_DIRECTORIES [[@ROOT@/include]]
  INTERFACE_COMPILE_DEFINITIONS __HIP_PLATFORM_AMD__=1)

foreach(_target hip::host hip::device hip-lang::host hip-lang::device hiprtc::hiprtc)
  add_library(${_target} INTERFACE IMPORTED)
  set_target_properties(${_target} PROPERTIES INTERFACE_LINK_LIBRARIES hip::amdhip64)
endforeach()

# As on ROCm, hip::device makes C++ sources HIP, and so needs one of our compilers for C++.
set_target_properties(hip::device PROPERTIES
  INTERFACE_COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-x hip>")
