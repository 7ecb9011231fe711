add_executable(splatkiln-recipe-generator generator/main.cc)
target_link_libraries(splatkiln-recipe-generator PRIVATE splatkiln_options absl::str_format)
set_target_properties(splatkiln-recipe-generator PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)

# The header is left as it is unless a knob has changed, since much includes it.
set(header ${CMAKE_CURRENT_BINARY_DIR}/generated/splatkiln/recipe_members.h)
add_custom_command(OUTPUT ${header}
  DEPENDS tuning.proto ${PROJECT_SOURCE_DIR}/proto/splatkiln/v1/options.proto
          splatkiln-recipe-generator
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR}/proto -I${CMAKE_CURRENT_SOURCE_DIR}
          --include_imports -o descriptors ${CMAKE_CURRENT_SOURCE_DIR}/tuning.proto
  COMMAND splatkiln-recipe-generator descriptors recipe_members.new
  COMMAND ${CMAKE_COMMAND} -E copy_if_different recipe_members.new ${header})

splatkiln_folder(SOURCES ${header} INCLUDES core/capture core/model)
target_include_directories(splatkiln_core_recipe SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/generated)
