find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
seawall_tests(admin SOURCES ${sources}
  USES seawall_admin seawall::admin_listener nlohmann_json::nlohmann_json)
target_sources(admin_tests PRIVATE ../support/sockets.cpp)
add_dependencies(admin_tests seawall_program)
target_compile_definitions(admin_tests PRIVATE
  SEAWALL_PROGRAM="$<TARGET_FILE:seawall_program>"
  SEAWALL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(guarded_program guarded_program/main.cpp)
seawall_compile_options(guarded_program)
target_link_libraries(guarded_program PRIVATE seawall::admin_listener)

set(programs
  SEAWALL_PROGRAM=$<TARGET_FILE:seawall_program> GUARDED_PROGRAM=$<TARGET_FILE:guarded_program>)
foreach(name page dashboard)
  add_test(NAME Live.${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(Live.${name} PROPERTIES ENVIRONMENT "${programs}" TIMEOUT 300 LABELS admin)
endforeach()
