# Boost and gRPC take far longer to optimise than these tests take to run.
function(seawall_adapter_tests name)
  seawall_tests(${name} SOURCES ${name}_test.cpp USES seawall::${name} ${ARGN})
  target_compile_options(${name}_tests PRIVATE -O0)
endfunction()

if(SEAWALL_ASIO)
  seawall_adapter_tests(asio)
  if(SEAWALL_CURL)
    target_sources(asio_tests PRIVATE asio_curl_test.cpp ../support/sockets.cpp)
    target_link_libraries(asio_tests PRIVATE seawall::curl)
  endif()
  # A sanitizer replaces malloc itself.
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_sources(asio_tests PRIVATE asio_cost_test.cpp)
  endif()
endif()

if(SEAWALL_CURL)
  seawall_adapter_tests(curl)
  target_sources(curl_tests PRIVATE curl_client_test.cpp ../support/sockets.cpp)
endif()

# ThreadSanitizer cannot see the locks inside a gRPC that was built without it.
if(SEAWALL_GRPC AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  find_package(Protobuf REQUIRED)
  find_package(gRPC CONFIG REQUIRED)
  add_custom_command(OUTPUT echo.pb.h echo.pb.cc echo.grpc.pb.h echo.grpc.pb.cc
    COMMAND protobuf::protoc --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. --grpc_out=.
            --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> echo.proto
    DEPENDS echo.proto)
  add_library(echo_service OBJECT echo.pb.cc echo.grpc.pb.cc)
  set_target_properties(echo_service PROPERTIES UNITY_BUILD ON)
  target_compile_options(echo_service PRIVATE -O0)
  target_include_directories(echo_service SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(echo_service PUBLIC gRPC::grpc++ protobuf::libprotobuf)
  seawall_adapter_tests(grpc echo_service)
endif()
