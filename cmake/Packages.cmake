# Two Debian packages, `seawall` and `libseawall-dev`, made by `cpack` in the build folder.

install(FILES deploy/seawall.service deploy/seawall.socket
  DESTINATION lib/systemd/system COMPONENT program)
install(FILES deploy/alerts.yaml examples/seawall.yaml
  DESTINATION ${CMAKE_INSTALL_DATADIR}/seawall COMPONENT program)
install(DIRECTORY scenarios DESTINATION ${CMAKE_INSTALL_DATADIR}/seawall COMPONENT program)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/seawall COMPONENT program)
install(FILES LICENSE RENAME copyright
  DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/seawall COMPONENT program)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Seawall project" CACHE STRING "The packages' maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME seawall)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SECTION net)
# For /bin/kill, with which the unit reloads.
set(CPACK_DEBIAN_PROGRAM_PACKAGE_DEPENDS procps)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PROGRAM_DESCRIPTION
  "A proxy that protects a service from overload and from failing dependencies,\n\
with a simulator and drills to rehearse outages.")

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libseawall-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SUGGESTS
  "libsqlite3-dev, libpq-dev, libhiredis-dev, libcurl4-openssl-dev, libssl-dev, libgrpc++-dev, \
libboost1.81-dev | libboost-dev (>= 1.81)")
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The C++20 library: headers and static libraries.")

include(CPack)
get_cmake_property(components COMPONENTS)
list(REMOVE_ITEM components program)
foreach(component IN LISTS components)
  cpack_add_component(${component} GROUP library)
endforeach()
