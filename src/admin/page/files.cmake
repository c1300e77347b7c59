# seawall_embed_page(TARGET) compiles the files of this folder into the target. The generated
# "embedded/page_files.hpp" lists them by name.
function(seawall_embed_page target)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.html ${folder}/*.css ${folder}/*.js)
  set(includes "")
  set(entries "")
  foreach(file IN LISTS files)
    string(MAKE_C_IDENTIFIER page_${file} name)
    seawall_embed(${target} ${name} ${folder}/${file})
    string(APPEND includes "#include \"${name}.hpp\"\n")
    string(APPEND entries "    {\"${file}\", &${name}},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/embedded/page_files.hpp @ONLY CONTENT [[
#pragma once
#include <utility>
@includes@
namespace seawall::embedded {
inline constexpr std::pair<std::string_view, const std::string_view*> page_files[] = {
@entries@};
}
]])
endfunction()
