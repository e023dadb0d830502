name: fakecheck
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.14.1=cpu_mkl*
  - gtest=1.17
  - rapidcheck=2023.4.13
  - fmt=12
  - cli11=2
  - nlohmann_json=3.12
  - benchmark=1.9
  - cmake>=3.25
  - ninja
  - ccache
  - mold
  - clangxx=22
  - clang-tools=22
  - compiler-rt=22
  # The Python subjects and the linters.
  - python=3.13
  - pytorch=2.14.1=cpu_mkl*
  - ruff=0.16
  - mypy=1.20
  - shellcheck=0.11
