# Finds volk's source, and writes VolkNames.h, which gives its symbols a prefix.
#
# volk defines a variable with the name of each Vulkan function. In the static library, even a
# hidden one would clash with an application's own volk, or take the place of the loader's function.

find_path(VOLK_INCLUDE_DIR volk.c REQUIRED)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${VOLK_INCLUDE_DIR}/volk.h)

file(READ ${VOLK_INCLUDE_DIR}/volk.h volk_header)
string(REGEX MATCHALL "(vk|volk)[A-Z][A-Za-z0-9]*" volk_names "${volk_header}")
list(REMOVE_DUPLICATES volk_names)
list(TRANSFORM volk_names REPLACE ".+" "#define \\0 tilewright_\\0")
list(JOIN volk_names "\n" volk_names)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/runtime/Vulkan/VolkNames.h CONTENT "${volk_names}\n")
