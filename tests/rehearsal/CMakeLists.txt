file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
seawall_tests(rehearsal SOURCES ${sources} USES seawall_rehearsal)
target_compile_definitions(rehearsal_tests PRIVATE
  SEAWALL_SCENARIOS="${PROJECT_SOURCE_DIR}/scenarios")
