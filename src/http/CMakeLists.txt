find_package(Boost 1.81 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(cares REQUIRED IMPORTED_TARGET libcares)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)

seawall_layer(http STATIC
  SOURCES acceptor.cpp address.cpp client.cpp http2/channel.cpp http2/client.cpp
          http2/field_block.cpp http2/request.cpp http2/server.cpp http2/session.cpp
          http2/waiting.cpp lookup.cpp loop.cpp message.cpp reader.cpp server.cpp socket.cpp tls.cpp
          tls_pem.cpp tls_session.cpp tunnel.cpp writer.cpp
  USES Boost::headers OpenSSL::SSL Threads::Threads)
target_link_libraries(seawall_http PRIVATE PkgConfig::cares PkgConfig::nghttp2)
# That check opens a pipe, and raises a false alarm whenever descriptors have run out.
target_compile_options(seawall_http PUBLIC -fno-sanitize=vptr)
