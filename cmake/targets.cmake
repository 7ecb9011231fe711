# splatkiln_library(NAME SOURCES ... [PUBLIC libraries...] [PRIVATE libraries...])
# Defines the static library splatkiln_NAME.
function(splatkiln_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(splatkiln_${name} STATIC ${arg_SOURCES})
  target_link_libraries(splatkiln_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# splatkiln_test(NAME SOURCES ... LIBRARIES ...)
# Defines the GoogleTest program NAME_test and registers its cases with CTest.
function(splatkiln_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES} GTest::gmock_main)
  # Test bodies gain nothing from the optimiser, and it doubles their build time.
  target_compile_options(${name}_test PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 600)
endfunction()

# Adds every subfolder that has a CMakeLists.txt.
function(splatkiln_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
