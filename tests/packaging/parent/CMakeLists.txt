# A project that fetches Seawall, and checks that it has been left as it was.
cmake_minimum_required(VERSION 3.25)
project(Parent VERSION 7 LANGUAGES CXX)

# Threads is the one package that the core needs.
find_package(Threads REQUIRED)
if(ORDERS)
  # It fetches Seawall first, with the components that it needs.
  add_subdirectory(${ORDERS} orders)
endif()
include(FetchContent)
FetchContent_Declare(seawall GIT_REPOSITORY ${ORIGIN} GIT_TAG main)

function(describe_settings result)
  get_cmake_property(names CACHE_VARIABLES)
  list(FILTER names EXCLUDE REGEX "^(SEAWALL_|Seawall_|FETCHCONTENT_|GIT_)")
  foreach(name IN LISTS names)
    string(APPEND text "${name}=${${name}}\n")
  endforeach()
  get_property(found GLOBAL PROPERTY PACKAGES_FOUND)
  list(REMOVE_ITEM found Git)
  get_property(not_found GLOBAL PROPERTY PACKAGES_NOT_FOUND)
  set(${result} "${text}packages=${found},${not_found}" PARENT_SCOPE)
endfunction()

describe_settings(before)
FetchContent_MakeAvailable(seawall)
describe_settings(after)

if(SEAWALL_ASIO)
  add_executable(components ../components/main.cpp)
  target_link_libraries(components PRIVATE seawall::asio seawall::curl seawall::grpc)
elseif(NOT before STREQUAL after)
  message(FATAL_ERROR "Seawall changed these settings:\n${before}\n\nto these:\n${after}")
elseif(NOT TARGET seawall::seawall OR TARGET seawall_program OR TARGET library_tests)
  message(FATAL_ERROR "A subproject must be the core alone.")
endif()
