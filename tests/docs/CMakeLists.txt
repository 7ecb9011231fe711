foreach(page README api command-line deploying inputs large-captures meshes model-formats operating
             outputs posing viewing web)
  add_test(NAME Docs.${page}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/commands_test.sh ${PROJECT_BINARY_DIR} ${page})
  set_tests_properties(Docs.${page} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)
endforeach()
