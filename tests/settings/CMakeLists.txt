seawall_tests(settings USES seawall::settings)

find_package(Python3 REQUIRED)
add_test(NAME ProgramsFile.IsCheckedAndSimulatedButServesNoProxy COMMAND ${Python3_EXECUTABLE}
  ${CMAKE_CURRENT_SOURCE_DIR}/programs_file_test.py $<TARGET_FILE:seawall_program>)
set_tests_properties(ProgramsFile.IsCheckedAndSimulatedButServesNoProxy PROPERTIES TIMEOUT 180)
