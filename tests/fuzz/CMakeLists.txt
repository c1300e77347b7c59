set(fuzzers framing headers forwarded proxy_protocol paths durations configuration scenarios)

if(NOT CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  # Never built here: this gives clang-tidy and editors the flags. scripts/fuzz builds them.
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(fuzzers OBJECT EXCLUDE_FROM_ALL ${sources})
  seawall_compile_options(fuzzers)
  target_link_libraries(fuzzers PRIVATE seawall_proxy seawall_rehearsal)
  return()
endif()

find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)

# seawall_fuzzed(NAME PATTERNS ...) compiles just those of the program's sources. The linker drops
# what no fuzzer reaches, so that the rest of their layers need not be built.
function(seawall_fuzzed name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/ OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(fuzzed_${name} STATIC ${sources})
  target_compile_features(fuzzed_${name} PUBLIC cxx_std_20)
  target_compile_options(fuzzed_${name} PRIVATE -ffunction-sections -fdata-sections)
  target_include_directories(fuzzed_${name} PUBLIC
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(fuzzed_${name} PUBLIC fmt::fmt OpenSSL::SSL PkgConfig::yaml)
endfunction()

pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
seawall_fuzzed(framing http/message.cpp http/http1/reader.cpp http/http1/tidy.cpp)
seawall_fuzzed(forwarded http/client_address.cpp http/message.cpp net/address.cpp)
seawall_fuzzed(proxy_protocol net/address.cpp net/proxy_protocol.cpp)
seawall_fuzzed(paths policy/identify/*.cpp policy/latency_profile.cpp)
seawall_fuzzed(durations config/diagnostics.cpp config/quantities.cpp)
seawall_fuzzed(headers http/percent.cpp wire/*.cpp proxy/idempotency/key_rules.cpp
  proxy/idempotency/stored_response.cpp proxy/router.cpp proxy/request/classify.cpp
  proxy/path_readings.cpp proxy/request/queue_time.cpp proxy/request/request_context.cpp)
seawall_fuzzed(configuration config/*.cpp net/address.cpp net/tls*.cpp policy/rate/fleet_limit.cpp
  policy/names.cpp policy/validate.cpp store/url.cpp)
seawall_fuzzed(scenarios rehearsal/scenario/*.cpp)
target_link_libraries(fuzzed_headers PUBLIC fuzzed_framing CURL::libcurl)
target_link_libraries(fuzzed_scenarios PUBLIC fuzzed_headers fuzzed_configuration)

foreach(name IN LISTS fuzzers)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzzed_${name})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer -Wl,--gc-sections,-z,start-stop-gc)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
