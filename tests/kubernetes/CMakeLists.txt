set(environment
  SEAWALL_PROGRAM=$<TARGET_FILE:seawall_program> PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/proxy)
foreach(name chart discovery)
  add_test(NAME Kubernetes.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/isolate
    /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(Kubernetes.${name} PROPERTIES
    ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
