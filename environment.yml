# micromamba create -f environment.yml && micromamba run -n ehrbook ehrbook build
name: ehrbook
channels:
  - conda-forge
dependencies:
  - python=3.11
  - accelerate
  - ipykernel
  - jupyter-book>=1.0,<2
  - jupyterlab
  - jupytext
  - lightgbm
  - matplotlib-base
  - pandas>=3
  - papermill
  - pyarrow
  - python-duckdb
  - pytorch-cpu>=2.13
  - pytorch_geometric
  - scikit-learn
  - transformers
  - pip
  - pip:
      - -e .
