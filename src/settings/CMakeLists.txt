find_package(fmt REQUIRED)

# Static, because it opens stores, and those are.
seawall_layer(settings STATIC USES seawall seawall_store_common)
target_link_libraries(seawall_settings PRIVATE fmt::fmt)
target_compile_options(seawall_settings PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
# `net` checks the certificates that a file names. Users need the headers of none of these.
seawall_bundle(seawall_settings LAYERS seawall_config seawall_net
  LIBRARIES yaml-cpp cares OpenSSL::SSL)
seawall_component(settings seawall_settings HEADERS settings.hpp NEEDS store_common
  FINDS fmt "OpenSSL 3" PKG_CONFIG fmt yaml-cpp libcares openssl)
