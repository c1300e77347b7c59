find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp REQUIRED)

seawall_layer(admin STATIC USES seawall_proxy)
target_link_libraries(seawall_admin PRIVATE
  seawall_charts fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto prometheus-cpp::core)
target_compile_definitions(seawall_admin PRIVATE SEAWALL_VERSION="${PROJECT_VERSION}")
# None of this is on a request's path, and it compiles much more slowly with more.
target_compile_options(seawall_admin PRIVATE -O1)

include(page/files.cmake)
seawall_embed_page(seawall_admin)
