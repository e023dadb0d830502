# shellcheck shell=bash
# Sourced by the launcher and the scripts: makes the toolchain if needed, and puts it on PATH.
# It lives outside the checkout, named after environment.yml's content, so checkouts share it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${FAKECHECK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/fakecheck}
toolchain=$cache/toolchain-$(sha256sum <"$root/environment.yml" | cut -c1-12)

create_toolchain() {
  rm -rf "$toolchain"
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$toolchain" --file "$root/environment.yml"
  elif command -v mamba >/dev/null; then
    mamba env create --yes --quiet --prefix "$toolchain" --file "$root/environment.yml"
  elif command -v conda >/dev/null; then
    conda env create --yes --quiet --prefix "$toolchain" --file "$root/environment.yml"
  else
    echo "fakecheck: the toolchain is made with micromamba, mamba or conda, and none is on PATH."
    echo "Install one of them, or build against your own LibTorch as docs/building.md shows."
    return 1
  fi
}

if [ ! -e "$toolchain/.complete" ]; then
  mkdir -p "$cache"
  (
    flock 9
    [ -e "$toolchain/.complete" ] && exit
    echo "fakecheck: installing the toolchain into $toolchain"
    create_toolchain && touch "$toolchain/.complete"
  ) 9>"$cache/toolchain.lock" >&2 </dev/null || exit 3
fi

export PATH=$toolchain/bin:$PATH
export CMAKE_PREFIX_PATH=$toolchain
export CXX=$toolchain/bin/clang++ CC=$toolchain/bin/clang
export CCACHE_DIR=${CCACHE_DIR:-$cache/ccache} CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime

# conda_create PREFIX PACKAGE...: a small environment beside the toolchain.
conda_create() {
  "$(command -v micromamba || command -v mamba || command -v conda)" create --yes --quiet --prefix "$1" \
    --override-channels --channel conda-forge "${@:2}" >&2
}

# Puts pytest on PYTHONPATH. It is kept out of the toolchain, which users of the launcher download.
use_pytest() {
  local packages=(pytest==9.2.0 pytest-xdist==3.9.0) folder
  folder=$toolchain-pytest-$(sha256sum <<<"${packages[*]}" | cut -c1-8)
  (
    flock 9
    [ -e "$folder/.complete" ] && exit
    python -m pip install --quiet --upgrade --target "$folder" "${packages[@]}" && touch "$folder/.complete"
  ) 9>"$folder.lock" >&2 </dev/null
  export PYTHONPATH=$folder${PYTHONPATH:+:$PYTHONPATH}
}

build_folder() {
  if [ "$1" = release ]; then echo "$root/build"; else echo "$root/build/$1"; fi
}

# Where scripts/check-torch builds against the LibTorch in a prefix.
torch_build_folder() { echo "$root/build/torch-$(sha256sum <<<"$1" | cut -c1-8)"; }

# build_preset PRESET [TARGET...]: brings the targets up to date. Says nothing when they are.
build_preset() {
  local preset=$1 dir
  dir=$(build_folder "$1")
  shift
  mkdir -p "$dir"
  (
    flock 9
    cd "$root" || exit
    if [ "$(cat "$dir/.toolchain" 2>/dev/null)" != "$toolchain" ]; then
      cmake --preset "$preset" --fresh --log-level=WARNING >"$dir/configure.log" 2>&1 ||
        { cat "$dir/configure.log"; exit 1; }
      echo "$toolchain" >"$dir/.toolchain"
    fi
    ninja -C "$dir" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@" |
      sed -u -e '/^ninja: \(Entering directory\|no work to do\)/d' -e '/Re-checking globbed/d'
    exit "${PIPESTATUS[0]}"
  ) 9>"$dir/.lock" >&2 </dev/null
}
