find_package(benchmark REQUIRED)

add_executable(guard_bench guard_bench.cpp)
seawall_compile_options(guard_bench)
target_link_libraries(guard_bench PRIVATE seawall::seawall benchmark::benchmark)

if(SEAWALL_ASIO)
  add_executable(co_call_bench co_call_bench.cpp)
  seawall_compile_options(co_call_bench)
  target_link_libraries(co_call_bench PRIVATE seawall::asio)
endif()

# bench/sharing compiles this itself. Here it gets the project's warnings.
add_library(access_recorder OBJECT access_recorder.cpp)
seawall_compile_options(access_recorder)
