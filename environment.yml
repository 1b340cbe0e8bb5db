# From the top of the checkout: conda env create -f environment.yml && conda activate ivlib && ivlib study
name: ivlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.15
  - pip
  - pip:
      - -e .[test] # ivlib, with the libraries that pyproject.toml names
