find_package(nlohmann_json REQUIRED)

seawall_tests(cli USES seawall_proxy seawall_rehearsal nlohmann_json::nlohmann_json)
target_sources(cli_tests PRIVATE ../support/sockets.cpp)
add_dependencies(cli_tests seawall_program)
target_compile_definitions(cli_tests PRIVATE
  SEAWALL_PROGRAM="$<TARGET_FILE:seawall_program>"
  SEAWALL_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  SEAWALL_VERSION="${PROJECT_VERSION}")

foreach(name scenario prediction)
  add_test(NAME FromTraffic.${name}
    COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(FromTraffic.${name} PROPERTIES TIMEOUT 180 ENVIRONMENT
    "SEAWALL_PROGRAM=$<TARGET_FILE:seawall_program>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/proxy")
endforeach()
# It compares two stretches of real time, so the machine must be as busy in one as in the other.
set_tests_properties(FromTraffic.prediction PROPERTIES RUN_SERIAL ON)

set(deployment_tests man_page sidecar upgrade)
# A sanitizer needs more of the machine than the image has.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  list(APPEND deployment_tests image)
endif()
foreach(name IN LISTS deployment_tests)
  add_test(NAME Deployment.${name}
    COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(Deployment.${name} PROPERTIES TIMEOUT 180 ENVIRONMENT
    "SEAWALL_PROGRAM=$<TARGET_FILE:seawall_program>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/proxy")
endforeach()
