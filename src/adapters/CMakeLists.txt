# What needs only the standard library is part of the core, so the Asio adapter is headers alone and
# works with whichever Boost its user has.
seawall_layer(adapters OBJECT SOURCES async_call.cpp USES seawall_library)

function(seawall_compiled_adapter name dependency)
  add_library(seawall_${name} ${name}.cpp ${ARGN})
  seawall_compile_options(seawall_${name})
  target_include_directories(seawall_${name} PRIVATE
    $<TARGET_PROPERTY:seawall_adapters,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(seawall_${name} PUBLIC seawall ${dependency})
endfunction()

if(SEAWALL_ASIO)
  find_package(Boost 1.81 CONFIG REQUIRED)
  add_library(seawall_asio INTERFACE)
  target_link_libraries(seawall_asio INTERFACE seawall Boost::headers)
  seawall_component(asio seawall_asio
    HEADERS asio.hpp asio_curl.hpp detail/asio_driver.hpp detail/asio_lane.hpp
    FINDS "Boost 1.81 CONFIG")
endif()

if(SEAWALL_CURL)
  find_package(CURL 7.87 REQUIRED)
  seawall_compiled_adapter(curl CURL::libcurl curl_client.cpp curl_transfer.cpp)
  seawall_component(curl seawall_curl HEADERS curl.hpp FINDS "CURL 7.87" PKG_CONFIG libcurl)
endif()

if(SEAWALL_GRPC)
  find_package(gRPC CONFIG REQUIRED)
  seawall_compiled_adapter(grpc gRPC::grpc++)
  seawall_component(grpc seawall_grpc HEADERS grpc.hpp FINDS "gRPC CONFIG" PKG_CONFIG grpc++)
endif()
