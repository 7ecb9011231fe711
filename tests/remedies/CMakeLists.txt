splatkiln_library(flaws SOURCES flaws.cc PUBLIC splatkiln_example_scene)
