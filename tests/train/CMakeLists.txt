splatkiln_test(train
  SOURCES recipe_test.cc trainer_test.cc
  LIBRARIES splatkiln_cpu splatkiln_small_scene)
