splatkiln_library(test_cluster
  SOURCES cluster.cc postgres.cc support.cc
  PUBLIC splatkiln_client splatkiln_core_example splatkiln_core_capture_views GTest::gmock)
target_compile_options(splatkiln_test_cluster PRIVATE -O0)

add_executable(scripted-worker scripted_worker.cc)
target_link_libraries(scripted-worker PRIVATE splatkiln_worker_kinds)

splatkiln_test(service
  SOURCES blocks_test.cc commands_test.cc faults_test.cc operating_test.cc run_test.cc soak_test.cc
  LIBRARIES splatkiln_posed_survey splatkiln_server splatkiln_test_cluster
            nlohmann_json::nlohmann_json)
target_compile_definitions(service_test PRIVATE DOCS="${PROJECT_SOURCE_DIR}/docs")
add_dependencies(service_test splatkiln splatkiln-server splatkiln-worker scripted-worker)

foreach(name browser convert links notices owners released stores)
  add_test(NAME Service.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(Service.${name} PROPERTIES TIMEOUT 600)
endforeach()
