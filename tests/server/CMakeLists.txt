splatkiln_test(server
  SOURCES jobs_test.cc scheduler_test.cc server_fixture.cc split_test.cc storage_test.cc
  LIBRARIES splatkiln_server splatkiln_test_cluster)
target_compile_definitions(server_test PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# The same cases again, on one PostgreSQL that the program starts.
add_test(NAME ServerOnPostgres
  COMMAND server_test --gtest_filter=JobsTest.*:SchedulerTest.*:SplitTest.*:*StoreFixture.*)
set_tests_properties(ServerOnPostgres PROPERTIES ENVIRONMENT TEST_STORE=postgres TIMEOUT 600)
