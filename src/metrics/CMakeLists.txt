seawall_layer(metrics OBJECT USES seawall_guard)
target_compile_definitions(seawall_metrics PRIVATE SEAWALL_VERSION="${PROJECT_VERSION}")
# None of this is on a call's path, and it compiles more slowly with more.
target_compile_options(seawall_metrics PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
