file(GLOB sources CONFIGURE_DEPENDS servers/*.cpp)
add_library(store_servers STATIC ${sources})
seawall_compile_options(store_servers)
target_compile_options(store_servers PRIVATE -O0)
target_include_directories(store_servers PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(store_servers PUBLIC seawall::store)

# Debian keeps PostgreSQL's server programs off the PATH.
file(GLOB postgres_folders /usr/lib/postgresql/*/bin)
find_program(SEAWALL_INITDB initdb HINTS ${postgres_folders} REQUIRED)
cmake_path(GET SEAWALL_INITDB PARENT_PATH postgres_folder)
find_program(SEAWALL_PGBOUNCER pgbouncer HINTS /usr/sbin REQUIRED)
target_compile_definitions(store_servers PRIVATE
  SEAWALL_POSTGRES_FOLDER="${postgres_folder}" SEAWALL_PGBOUNCER="${SEAWALL_PGBOUNCER}")

add_subdirectory(lease)

# One test to CTest, so that all of its cases share one set of servers. The proxy's test of
# idempotency keys needs them too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp idempotency/*.cpp rate/*.cpp sqlite/*.cpp
  ../proxy/idempotency/idempotent_exchange_test.cpp)
add_executable(store_tests ${sources})
seawall_compile_options(store_tests)
target_compile_options(store_tests PRIVATE -O0)
target_link_libraries(store_tests PRIVATE store_servers GTest::gmock GTest::gtest_main)
target_sources(store_tests PRIVATE ../support/sockets.cpp)
target_link_libraries(store_tests PRIVATE lease_rig seawall_proxy)
set_property(SOURCE fixtures_test.cpp PROPERTY COMPILE_DEFINITIONS
  SEAWALL_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures"
  SEAWALL_RELEASE="${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}")
add_dependencies(store_tests seawall_program)
target_compile_definitions(store_tests PRIVATE SEAWALL_PROGRAM="$<TARGET_FILE:seawall_program>")
add_test(NAME Stores COMMAND store_tests)
set_tests_properties(Stores PROPERTIES TIMEOUT 400)
