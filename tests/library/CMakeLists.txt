seawall_tests(library USES seawall_engine)

if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  find_package(Python3 REQUIRED)
  add_test(NAME Mistakes.EachGivesOneErrorThatNamesTheCure COMMAND ${Python3_EXECUTABLE}
    ${CMAKE_CURRENT_SOURCE_DIR}/mistakes.py ${CMAKE_CXX_COMPILER} ${PROJECT_SOURCE_DIR}/include)
  set_tests_properties(Mistakes.EachGivesOneErrorThatNamesTheCure PROPERTIES TIMEOUT 180)
endif()

if(SEAWALL_ASIO)
  add_subdirectory(${PROJECT_SOURCE_DIR}/examples/checkout ${PROJECT_BINARY_DIR}/examples/checkout)
endif()
