load_from:
  - python_module: countpipe.definitions
