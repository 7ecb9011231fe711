splatkiln_folder(INCLUDES core/model/levels core/results/viewer)
