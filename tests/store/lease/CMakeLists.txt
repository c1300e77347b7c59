add_library(lease_rig STATIC rig/etcd.cpp)
seawall_compile_options(lease_rig)
target_compile_options(lease_rig PRIVATE -O0)
target_link_libraries(lease_rig PUBLIC store_servers)

add_subdirectory(${PROJECT_SOURCE_DIR}/bench/torture ${PROJECT_BINARY_DIR}/bench/torture)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/payment ${PROJECT_BINARY_DIR}/examples/payment)

find_package(nlohmann_json REQUIRED)

# One test to CTest, so that all of its cases share one set of servers.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(lease_tests ${sources})
seawall_compile_options(lease_tests)
target_compile_options(lease_tests PRIVATE -O0)
target_link_libraries(lease_tests PRIVATE lease_rig torture_run GTest::gmock GTest::gtest_main
  nlohmann_json::nlohmann_json)
add_dependencies(lease_tests seawall_program)
target_compile_definitions(lease_tests PRIVATE
  SEAWALL_PROGRAM="$<TARGET_FILE:seawall_program>" SEAWALL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_test(NAME Leases COMMAND lease_tests)
set_tests_properties(Leases PROPERTIES TIMEOUT 600 PROCESSORS 2)
