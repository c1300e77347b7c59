cmake_minimum_required(VERSION 3.25)
project(Orders LANGUAGES CXX)

set(SEAWALL_REPOSITORY ${CMAKE_CURRENT_SOURCE_DIR}/../.. CACHE STRING "Seawall's Git repository")
set(SEAWALL_COMMIT origin/HEAD CACHE STRING "The commit or tag to build")

set(SEAWALL_ADMIN_LISTENER ON) # With it comes seawall::settings.
set(SEAWALL_CURL ON)
set(SEAWALL_STORES postgres)
include(FetchContent)
FetchContent_Declare(seawall GIT_REPOSITORY ${SEAWALL_REPOSITORY} GIT_TAG ${SEAWALL_COMMIT})
FetchContent_MakeAvailable(seawall)

find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

add_executable(orders main.cpp)
target_link_libraries(orders PRIVATE
  seawall::admin_listener seawall::curl seawall::postgres PkgConfig::httplib)
