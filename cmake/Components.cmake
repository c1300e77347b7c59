# How a library of the project reaches its users: as a target, a CMake package and a pkg-config file.

if(SEAWALL_INSTALL)
  include(CMakePackageConfigHelpers)
  include(GNUInstallDirs)
  set(seawall_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/seawall)
  set(seawall_staging_dir ${PROJECT_BINARY_DIR}/package)

  # Named in small letters, the files answer to find_package(Seawall) and find_package(seawall).
  write_basic_package_version_file(${seawall_staging_dir}/seawall-config-version.cmake
    COMPATIBILITY SameMajorVersion)
  install(FILES cmake/seawall-config.cmake ${seawall_staging_dir}/seawall-config-version.cmake
    DESTINATION ${seawall_package_dir} COMPONENT core)
  install(FILES LICENSE RENAME copyright
    DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/libseawall-dev COMPONENT core)
endif()

# Lets `target`, once installed in `folder`, find Seawall's shared libraries under any prefix.
function(seawall_find_libraries_from target folder)
  if(BUILD_SHARED_LIBS)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${folder} OUTPUT_VARIABLE way)
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${way}")
  endif()
endfunction()

# seawall_component(NAME TARGET [HEADERS ...] [NEEDS ...] [FINDS ...] [PKG_CONFIG ...]) offers the
# library `seawall_X` as `seawall::X`, in the install and find_package component NAME.
#   HEADERS     its headers, relative to include/seawall
#   NEEDS       the other components that it links, beside the core
#   FINDS       the arguments of each find_package that its users need, such as "CURL 7.87"
#   PKG_CONFIG  the same packages, by their pkg-config names
function(seawall_component name target)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "HEADERS;NEEDS;FINDS;PKG_CONFIG")
  string(REGEX REPLACE "^seawall_" "" short_name ${target})
  add_library(seawall::${short_name} ALIAS ${target})
  set_property(GLOBAL APPEND PROPERTY SEAWALL_LIBRARIES ${target})
  # Sources stay compatible, but a minor release may append to a struct of options.
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${short_name}
    POSITION_INDEPENDENT_CODE ON
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  if(NOT SEAWALL_INSTALL)
    return()
  endif()

  seawall_find_libraries_from(${target} ${CMAKE_INSTALL_FULL_LIBDIR})
  install(TARGETS ${target} EXPORT seawall-${name}-targets
    ARCHIVE COMPONENT ${name}
    LIBRARY COMPONENT ${name}
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT seawall-${name}-targets
    NAMESPACE seawall:: DESTINATION ${seawall_package_dir} COMPONENT ${name})
  foreach(header IN LISTS arg_HEADERS)
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${PROJECT_SOURCE_DIR}/include/seawall/${header}
      DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/seawall/${folder} COMPONENT ${name})
  endforeach()
  seawall_install_loader(${name} "${arg_NEEDS}" "${arg_FINDS}")
  seawall_install_pkg_config(${name} ${target} "${arg_NEEDS}" "${arg_PKG_CONFIG}")
endfunction()

# seawall_bundle(TARGET LAYERS layers ... [LIBRARIES ...]) puts the code of layers that are not
# installed into a component's archive. LIBRARIES are what that code needs once it is installed.
function(seawall_bundle target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LAYERS;LIBRARIES")
  foreach(layer IN LISTS arg_LAYERS)
    set_target_properties(${layer} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_compile_options(${layer} PRIVATE -fno-semantic-interposition)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${layer}>)
    target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:${layer}>)
  endforeach()
  list(TRANSFORM arg_LIBRARIES REPLACE "(.+)" "$<INSTALL_INTERFACE:\\1>")
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES})
endfunction()

# The file that seawall-config.cmake includes for a component.
function(seawall_install_loader name needs finds)
  list(TRANSFORM needs REPLACE "(.+)" "include(\"\${CMAKE_CURRENT_LIST_DIR}/seawall-\\1.cmake\")\n")
  list(TRANSFORM finds REPLACE "(.+)" "find_dependency(\\1)\n")
  string(JOIN "" text ${needs} ${finds}
    "include(\"\${CMAKE_CURRENT_LIST_DIR}/seawall-${name}-targets.cmake\")\n")
  file(WRITE ${seawall_staging_dir}/seawall-${name}.cmake "${text}")
  install(FILES ${seawall_staging_dir}/seawall-${name}.cmake
    DESTINATION ${seawall_package_dir} COMPONENT ${name})
endfunction()

# Its paths are relative to the file itself, so `cmake --install --prefix` and moving both work.
function(seawall_install_pkg_config name target needs packages)
  set(package seawall)
  set(requires "")
  set(libraries -pthread)
  if(NOT name STREQUAL "core")
    set(package seawall-${name})
    list(TRANSFORM needs PREPEND seawall-)
    string(JOIN ", " requires "seawall = ${PROJECT_VERSION}" ${needs} ${packages})
  endif()
  get_target_property(kind ${target} TYPE)
  if(NOT kind STREQUAL "INTERFACE_LIBRARY")
    set(libraries "-L\${libdir} -l${target} ${libraries}")
  endif()
  get_property(link_options TARGET ${target} PROPERTY INTERFACE_LINK_OPTIONS)
  string(JOIN " " libraries ${link_options} ${libraries})
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
    BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE way_to_headers)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/seawall.pc.in ${seawall_staging_dir}/${package}.pc
    @ONLY)
  install(FILES ${seawall_staging_dir}/${package}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT ${name})
endfunction()
