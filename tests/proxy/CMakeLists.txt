# These run the proxy inside the test's own process, so they are quick to build under a sanitizer.
file(GLOB in_process CONFIGURE_DEPENDS
  router_test.cpp wire_test.cpp idempotency/at_most_once_test.cpp request/*.cpp upstream/*.cpp
  upstream/kubernetes/*.cpp tracing/*.cpp workload/*.cpp)
seawall_tests(proxy SOURCES ${in_process} ../support/sockets.cpp USES seawall_proxy)

# These also start the program. The test of idempotency keys needs the databases too, so tests/store
# builds it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${in_process})
list(FILTER sources EXCLUDE REGEX idempotent_exchange_test)
seawall_tests(proxy_program SOURCES ${sources} ../support/sockets.cpp USES seawall_proxy)
add_dependencies(proxy_program_tests seawall_program)
target_compile_definitions(proxy_program_tests PRIVATE
  SEAWALL_PROGRAM="$<TARGET_FILE:seawall_program>" SEAWALL_PROXY_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")

# Debian's interpreter is the one that has Debian's gRPC.
foreach(name clients grpc grpc_health policies differential isolation recipes tracing)
  add_test(NAME RealPeers.${name}
    COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(RealPeers.${name} PROPERTIES
    ENVIRONMENT SEAWALL_PROGRAM=$<TARGET_FILE:seawall_program> TIMEOUT 180 SKIP_RETURN_CODE 77)
endforeach()
