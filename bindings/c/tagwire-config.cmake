# find_package(tagwire) defines the target tagwire::tagwire.
if(NOT TARGET tagwire::tagwire)
  get_filename_component(_tagwire_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(tagwire::tagwire SHARED IMPORTED)
  set_target_properties(tagwire::tagwire PROPERTIES
    IMPORTED_LOCATION "${_tagwire_prefix}/lib/libtagwire.so.1"
    INTERFACE_INCLUDE_DIRECTORIES "${_tagwire_prefix}/include")
  unset(_tagwire_prefix)
endif()
