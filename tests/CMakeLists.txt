splatkiln_add_subfolders()
