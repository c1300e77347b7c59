find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)

# What the proxy and the library's users share, which is all that neither list names.
file(GLOB for_proxy admin.cpp workload_watch.cpp)
file(GLOB for_library admin_listener.cpp)
file(GLOB_RECURSE common CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM common ${for_proxy} ${for_library})

seawall_layer(admin_common STATIC SOURCES ${common} USES seawall_config seawall_http)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/layers/admin_common/admin SYMBOLIC)
target_link_libraries(seawall_admin_common PRIVATE
  seawall_charts fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto)
target_compile_definitions(seawall_admin_common PRIVATE SEAWALL_VERSION="${PROJECT_VERSION}")
# None of this is on a request's path, and it compiles much more slowly with more.
target_compile_options(seawall_admin_common PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)

include(page/files.cmake)
seawall_embed_page(seawall_admin_common)

seawall_layer(admin_listener STATIC SOURCES ${for_library} USES seawall_settings)
seawall_bundle(seawall_admin_listener LAYERS seawall_admin_common seawall_charts seawall_http
  LIBRARIES nghttp2 CURL::libcurl)
seawall_component(admin_listener seawall_admin_listener HEADERS admin_listener.hpp NEEDS settings
  FINDS "CURL 7.87" PKG_CONFIG libcurl libnghttp2)

if(SEAWALL_PROGRAM)
  seawall_layer(admin STATIC SOURCES ${for_proxy} USES seawall_admin_common seawall_proxy)
  target_link_libraries(seawall_admin PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
  target_compile_options(seawall_admin PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
endif()
