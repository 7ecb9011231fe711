add_library(splatkiln_math INTERFACE)
