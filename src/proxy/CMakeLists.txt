find_package(CURL 7.87 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

seawall_layer(proxy STATIC
  USES seawall_config seawall_engine seawall_http seawall::store)
target_link_libraries(seawall_proxy PRIVATE
  CURL::libcurl fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto ZLIB::ZLIB)
target_include_directories(seawall_proxy SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
