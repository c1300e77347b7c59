# Each test takes one of the ways in which users get Seawall. Only `subproject` builds the core again.
find_program(SEAWALL_CLANG NAMES clang++-16 clang++)

function(seawall_packaging_test name route)
  add_test(NAME Packaging.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/routes ${route}
    ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${PROJECT_VERSION})
  set_tests_properties(Packaging.${name} PROPERTIES TIMEOUT 900
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CLANG=${SEAWALL_CLANG};CMAKE_GENERATOR=Ninja")
endfunction()

if(NOT SEAWALL_INSTALL)
  return()
endif()
seawall_packaging_test(TheUmbrellaIncludesEveryCoreHeader umbrella)
seawall_packaging_test(TheQuickstartFindsTheInstalledCore find_package)
seawall_packaging_test(AnAbsentComponentOrVersionIsRefused refusals)
seawall_packaging_test(TheQuickstartBuildsWithPkgConfig pkg_config)
seawall_packaging_test(APlainConfigureIsOptimised plain_configure)
if(SEAWALL_PROGRAM)
  seawall_packaging_test(TheInstalledProgramRuns program)
  if(NOT BUILD_SHARED_LIBS)
    seawall_packaging_test(TheDebianPackagesWorkOnceUnpacked debian)
  endif()
  seawall_packaging_test(AnInstalledStoreNeedsOnlyItsOwnClient stores)
  seawall_packaging_test(TheInstalledAdminListenerServesGuardsFromAFile admin)
endif()

# Never built here: this gives clang-tidy and editors the flags for the users' programs.
add_library(packaging_consumers OBJECT EXCLUDE_FROM_ALL
  ${PROJECT_SOURCE_DIR}/examples/quickstart/main.cpp admin/main.cpp components/main.cpp
  stores/main.cpp)
seawall_compile_options(packaging_consumers)
target_link_libraries(packaging_consumers PRIVATE seawall::seawall)

if(SEAWALL_ASIO AND SEAWALL_CURL AND SEAWALL_GRPC)
  target_link_libraries(packaging_consumers PRIVATE seawall::asio seawall::curl seawall::grpc)
  seawall_packaging_test(TheInstalledAdaptersAreFound components)
  if(SEAWALL_PROGRAM)
    target_sources(packaging_consumers PRIVATE ${PROJECT_SOURCE_DIR}/examples/orders/main.cpp)
    target_link_libraries(packaging_consumers PRIVATE seawall::postgres)
    set(name ClangBuildsASharedSubprojectFromGitAndItsOrderServiceHolds)
    seawall_packaging_test(${name} subproject)
    set_tests_properties(Packaging.${name} PROPERTIES PROCESSORS 2)
  endif()
endif()
