# Each list in api/ is compared with one made afresh from the headers or from the program.
find_package(Python3 REQUIRED)

function(seawall_api_test name list script)
  add_test(NAME Api.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compare
    ${PROJECT_SOURCE_DIR}/api/${list}.txt
    ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(Api.${name} PROPERTIES TIMEOUT 180)
endfunction()

if(SEAWALL_ASIO AND SEAWALL_CURL AND SEAWALL_GRPC)
  find_program(SEAWALL_CLANG NAMES clang++-16 clang++)
  seawall_api_test(TheLibraryIsAsListed library declarations.py
    ${SEAWALL_CLANG} ${PROJECT_SOURCE_DIR}/include)
endif()

if(SEAWALL_PROGRAM)
  set(program $<TARGET_FILE:seawall_program>)
  seawall_api_test(TheFlagsAreAsListedAndEachCommandHasAnExample flags flags.py ${program})
  seawall_api_test(TheConfigurationKeysAreAsListed configuration keys.py ${program} configuration)
  seawall_api_test(TheScenarioKeysAreAsListed scenario keys.py ${program} scenario)
  seawall_api_test(TheMetricsAndTheStatusAreAsListed admin admin.py ${program})
endif()
