cmake_minimum_required(VERSION 3.25)
project(Seawall VERSION 0.1.0 DESCRIPTION "Keeps a local failure local" LANGUAGES CXX)

# As a subproject Seawall is the core library alone, and needs no other package.
option(SEAWALL_PROGRAM "Build the seawall program" ${PROJECT_IS_TOP_LEVEL})
option(SEAWALL_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SEAWALL_INSTALL "Add the rules that install Seawall" ${PROJECT_IS_TOP_LEVEL})
option(SEAWALL_SETTINGS "Build seawall::settings, even without the program" OFF)
option(SEAWALL_ADMIN_LISTENER "Build seawall::admin_listener, even without the program" OFF)
option(SEAWALL_WERROR "Treat warnings as errors" OFF)

# An option that follows SEAWALL_TESTS until it is set, even when that changes in a build folder.
macro(seawall_tested_option name text)
  set(${name} "" CACHE STRING "${text}: ON, OFF, or empty for whenever the tests are built")
  if("${${name}}" STREQUAL "")
    set(${name} ${SEAWALL_TESTS})
  endif()
endmacro()

seawall_tested_option(SEAWALL_ASIO "Build the Boost.Asio adapter")
seawall_tested_option(SEAWALL_CURL "Build the libcurl adapter")
seawall_tested_option(SEAWALL_GRPC "Build the gRPC adapter")
seawall_tested_option(SEAWALL_BENCH "Build the benchmarks")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set_property(CACHE CMAKE_BUILD_TYPE PROPERTY VALUE Release)
endif()

include(cmake/Layers.cmake)
include(cmake/Components.cmake)
find_package(Threads REQUIRED)

add_subdirectory(src)
if(PROJECT_IS_TOP_LEVEL AND SEAWALL_PROGRAM AND SEAWALL_INSTALL AND NOT BUILD_SHARED_LIBS)
  include(cmake/Packages.cmake)
endif()
if(SEAWALL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SEAWALL_BENCH)
  add_subdirectory(bench)
endif()
