find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp lifecycle/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\.cpp$")
seawall_layer(cli STATIC SOURCES ${sources}
  USES seawall_admin seawall_config seawall_process seawall_proxy seawall_rehearsal seawall::store fmt::fmt)
target_link_libraries(seawall_cli PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(keys.cpp PROPERTIES COMPILE_OPTIONS -O0)
seawall_embed(seawall_cli demo_scenario demo/scenario.yaml)
seawall_embed(seawall_cli demo_guard demo/seawall.yaml)

file(GLOB usage CONFIGURE_DEPENDS usage/*.cpp)
add_executable(seawall_program main.cpp ${usage})
seawall_compile_options(seawall_program)
# Flags are parsed once, and optimising CLI11 would double the time that these files take to compile.
target_compile_options(seawall_program PRIVATE -O0)
target_compile_definitions(seawall_program PRIVATE SEAWALL_VERSION="${PROJECT_VERSION}")
target_link_libraries(seawall_program PRIVATE seawall_cli CLI11::CLI11)
set_target_properties(seawall_program PROPERTIES UNITY_BUILD_BATCH_SIZE 0
  OUTPUT_NAME seawall RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# The linker keeps the first copy that it meets of a template such as std::string::append. So the
# code that serves requests goes before any that is optimised less.
target_link_options(seawall_program PRIVATE
  $<TARGET_OBJECTS:seawall_net> $<TARGET_OBJECTS:seawall_http> $<TARGET_OBJECTS:seawall_proxy>)

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET seawall_program POST_BUILD
    COMMAND seawall_program --man > $<TARGET_FILE:seawall_program>.1)
endif()
