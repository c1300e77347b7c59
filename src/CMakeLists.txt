add_subdirectory(base)
add_subdirectory(wire)
add_subdirectory(policy)
add_subdirectory(replicas)
add_subdirectory(guard)
add_subdirectory(metrics)
add_subdirectory(library)
add_subdirectory(adapters)

add_library(seawall
  $<TARGET_OBJECTS:seawall_policy> $<TARGET_OBJECTS:seawall_replicas>
  $<TARGET_OBJECTS:seawall_guard> $<TARGET_OBJECTS:seawall_metrics>
  $<TARGET_OBJECTS:seawall_library> $<TARGET_OBJECTS:seawall_wire> $<TARGET_OBJECTS:seawall_adapters>)
target_compile_features(seawall PUBLIC cxx_std_20)
target_include_directories(seawall PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(seawall PUBLIC Threads::Threads)

set(public ${PROJECT_SOURCE_DIR}/include/seawall)
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${public} ${public}/*.hpp ${public}/detail/*.hpp)
list(FILTER headers EXCLUDE REGEX
  "^(admin_listener|asio|asio_curl|curl|grpc|settings|store|detail/asio_[a-z_]+)\\.hpp$")
seawall_component(core seawall HEADERS ${headers} FINDS Threads)

# The library with the engine's own headers, for the drivers that live in this repository.
add_library(seawall_engine INTERFACE)
target_link_libraries(seawall_engine INTERFACE seawall)
target_include_directories(seawall_engine INTERFACE
  $<TARGET_PROPERTY:seawall_library,INTERFACE_INCLUDE_DIRECTORIES>)

set(SEAWALL_STORES "" CACHE STRING "Store components to build: any of sqlite;postgres;redis;etcd")
# The program is made of all the parts that these have, and the admin listener of the settings'.
if(SEAWALL_PROGRAM)
  set(SEAWALL_STORES sqlite postgres redis etcd)
  set(SEAWALL_ADMIN_LISTENER ON)
endif()
if(SEAWALL_ADMIN_LISTENER)
  set(SEAWALL_SETTINGS ON)
endif()

if(SEAWALL_STORES OR SEAWALL_SETTINGS)
  add_subdirectory(store)
endif()
if(SEAWALL_SETTINGS)
  add_subdirectory(net)
  add_subdirectory(config)
  add_subdirectory(settings)
endif()
if(SEAWALL_ADMIN_LISTENER)
  include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  add_subdirectory(http)
  add_subdirectory(admin)
endif()

if(SEAWALL_PROGRAM)
  add_subdirectory(proxy)
  add_subdirectory(process)
  add_subdirectory(rehearsal)
  add_subdirectory(cli)
  if(SEAWALL_INSTALL)
    seawall_find_libraries_from(seawall_program ${CMAKE_INSTALL_FULL_BINDIR})
    install(TARGETS seawall_program COMPONENT program)
    if(NOT CMAKE_CROSSCOMPILING)
      install(FILES $<TARGET_FILE:seawall_program>.1
        DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT program)
    endif()
  endif()
endif()
