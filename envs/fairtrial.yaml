# The environment that Snakemake itself runs in. From the project's folder:
#   conda env create -f envs/fairtrial.yaml && conda activate fairtrial
# The dependencies are listed once, in pyproject.toml. pip runs in this file's folder, so `..` is the checkout.
name: fairtrial
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - --editable ..[slurm]
