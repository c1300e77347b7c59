file(GLOB sources CONFIGURE_DEPENDS *.cpp)
seawall_layer(guard OBJECT SOURCES ${sources} USES seawall_replicas)
# Its flattened functions would take in the rare paths that are kept out of it.
set_source_files_properties(call.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
