splatkiln_test(train
  SOURCES recipe_test.cc trainer_test.cc
  LIBRARIES splatkiln_flaws splatkiln_core_cpu splatkiln_core_train splatkiln_small_scene)
