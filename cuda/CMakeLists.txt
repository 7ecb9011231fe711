splatkiln_library(cuda SOURCES without_cuda.cc PUBLIC splatkiln_train)
