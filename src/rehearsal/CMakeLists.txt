find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
seawall_layer(rehearsal STATIC SOURCES ${sources}
  USES seawall_engine seawall_config seawall_http seawall_proxy)
target_link_libraries(seawall_rehearsal PRIVATE
  seawall_charts seawall_process fmt::fmt nlohmann_json::nlohmann_json)

# Reading a file or printing a result once gains nothing from more, and compiles slowly with it.
file(GLOB once CONFIGURE_DEPENDS scenario/read_*.cpp scenario/load.cpp verdict/print*.cpp
  verdict/words.cpp report/figures.cpp generate/write_scenario.cpp what_if/print_what_if.cpp)
set_source_files_properties(${once} PROPERTIES COMPILE_OPTIONS -O0)

seawall_embed(seawall_rehearsal report_css report/report.css)
seawall_embed(seawall_rehearsal report_charts report/charts.js)
seawall_embed(seawall_rehearsal report_page report/page.js)
