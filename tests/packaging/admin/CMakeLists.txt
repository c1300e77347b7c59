cmake_minimum_required(VERSION 3.16)
project(Admin LANGUAGES CXX)

find_package(Seawall REQUIRED COMPONENTS admin_listener)

add_library(main OBJECT main.cpp)
set_target_properties(main PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(main PRIVATE seawall::admin_listener)

add_executable(admin $<TARGET_OBJECTS:main>)
target_link_libraries(admin PRIVATE seawall::admin_listener)

# Both components can be part of a user's shared library.
add_library(plugin SHARED $<TARGET_OBJECTS:main>)
target_link_libraries(plugin PRIVATE seawall::admin_listener)
target_link_options(plugin PRIVATE -Wl,--no-undefined)
