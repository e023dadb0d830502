#!/usr/bin/env bash
# Submits a nightly gate to Slurm: an array of shards, and then a job that merges them.
#
#   slurm.sh FOLDER SHARDS [OPTION...]       the options are those of `fakecheck run`
#
# FOLDER is on a file system that the nodes share. Each night gets a folder in it, and is compared with the night
# before, which FOLDER/latest.json holds. Ask for resources through sbatch's variables, such as SBATCH_GRES=gpu:1.
#SBATCH --job-name=fakecheck
#SBATCH --cpus-per-task=4
#SBATCH --time=1:00:00
set -euo pipefail

case ${1:-} in
  --shard)
    fakecheck-nightly shard "$2" "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" "${@:3}"
    ;;
  --merge)
    status=0
    fakecheck-nightly merge "$2" "$2/../latest.json" || status=$?
    if [ "$status" -le 1 ]; then cp "$2/results.json" "$2/../latest.json"; fi
    exit "$status"
    ;;
  *)
    if [ $# -lt 2 ]; then
      echo "usage: $0 FOLDER SHARDS [OPTION...]" >&2
      exit 2
    fi
    mkdir -p "$1"
    night=$(mktemp --directory "$(realpath "$1")/$(date +%F).XXX")
    chmod --reference "$1" "$night"
    array=$(sbatch --parsable --array "1-$2" --output "$night/shard-%a.log" "$0" --shard "$night" "${@:3}")
    # After any outcome, so that a shard that broke is named.
    sbatch --dependency "afterany:${array%%;*}" --output "$night/merge.log" "$0" --merge "$night"
    ;;
esac
