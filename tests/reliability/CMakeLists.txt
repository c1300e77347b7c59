foreach(name file_limits wire_limits memory_ceiling mishaps)
  add_test(NAME Reliability.${name}
    COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set(environment SEAWALL_PROGRAM=$<TARGET_FILE:seawall_program>)
  set_tests_properties(Reliability.${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 180)
endforeach()
