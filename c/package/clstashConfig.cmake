# Defines clstash::clstash, the shared library, and clstash::static. Both bring OpenCL::OpenCL.

include(CMakeFindDependencyMacro)
find_dependency(OpenCL)
find_dependency(Threads)

if(NOT TARGET clstash::clstash)
  # The real path, because /lib may be a link to /usr/lib while there is no /include.
  get_filename_component(_clstash_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_clstash_prefix "${_clstash_prefix}/../../.." ABSOLUTE)

  add_library(clstash::clstash SHARED IMPORTED)
  set_target_properties(clstash::clstash PROPERTIES
    IMPORTED_LOCATION "${_clstash_prefix}/lib/libclstash.so.0"
    IMPORTED_SONAME libclstash.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_clstash_prefix}/include"
    INTERFACE_LINK_LIBRARIES OpenCL::OpenCL)
  # CMake's own run path is lost when the app is installed, and many systems do not search even
  # /usr/local/lib.
  if(NOT _clstash_prefix STREQUAL "/usr")
    set_property(TARGET clstash::clstash PROPERTY
      INTERFACE_LINK_OPTIONS "LINKER:-rpath,${_clstash_prefix}/lib")
  endif()

  add_library(clstash::static STATIC IMPORTED)
  set_target_properties(clstash::static PROPERTIES
    IMPORTED_LOCATION "${_clstash_prefix}/lib/libclstash.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_clstash_prefix}/include"
    INTERFACE_LINK_LIBRARIES "OpenCL::OpenCL;Threads::Threads;${CMAKE_DL_LIBS};m")

  unset(_clstash_prefix)
endif()
