# From the top of the checkout: conda env create -f environment.yml && conda activate ivlib && ivlib study
name: ivlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - av>=19
  - filelock
  - ipykernel
  - ipywidgets
  - joblib
  - jupyterlab
  - matplotlib-base
  - nbconvert-core>=7.16.5
  - numba
  - numpy>=2
  - pandas
  - papermill
  - platformdirs
  - pooch
  - pyarrow-core
  - pysoundfile
  - python-xxhash
  - scikit-learn
  - scipy
  - seaborn-base
  - soxr-python
  - threadpoolctl
  - tqdm
  - typer
  - distributed
  - hypothesis
  - nbval
  - playwright-python
  - pytest
  - pip
  - pip:
      # ivlib itself, which brings the rest: pyroomacoustics, latex2mathml, desphere and kaldiio
      - -e .[all]
      - llreval
