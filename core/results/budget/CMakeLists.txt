splatkiln_folder(INCLUDES core/results core/results/export core/train)
