splatkiln_folder(INCLUDES core/results core/train)
