"""The steps of the shipped nightly jobs, with stand-ins for sbatch and gh."""

from support import ROOT, CommandTest

SBATCH = """#!/bin/bash
count=1 id=7
while [[ $1 == -* ]]; do
  case $1 in --array) count=${2#1-}; shift ;; --output | --dependency) shift ;; esac
  shift
done
for task in $(seq "$count"); do SLURM_ARRAY_TASK_ID=$task SLURM_ARRAY_TASK_COUNT=$count "$@" >&2; done
echo $id
"""
GH = '#!/bin/sh\necho "$@" >>gh.log\n'
OPTIONS = "--subject meta --op 'abs*' --op 'add.*' --dtype f32 --expect list.txt"


class Nightly(CommandTest):
    def stand_in(self, name, text):
        self.write(name, text)
        (self.folder / name).chmod(0o755)

    def test_shards_merge_and_propose_a_pruned_list(self):
        self.stand_in("gh", GH)
        self.shell(f"fakecheck regen {OPTIONS}")
        right = self.read("list.txt")
        self.write("list.txt", right.replace("refused", "refused, device"))
        self.shell("git init -q . && git init -q --bare remote && git remote add origin remote && git add list.txt")
        self.shell("git -c user.name=test -c user.email=test@localhost commit -qm list")

        self.shell(f"fakecheck-nightly shard night 1/2 {OPTIONS}")
        self.assertIn("missing shard 2/2", self.shell("fakecheck-nightly merge night none.json", code=2).stderr)
        self.shell(f"fakecheck-nightly shard night 2/2 {OPTIONS}")
        self.shell("fakecheck-nightly merge night none.json", code=1)
        self.assertIn("FAILED", self.read("night/summary.md"))
        self.shell("fakecheck-nightly prune night list.txt && fakecheck-nightly propose list.txt bot")
        self.assertEqual(self.shell("git -C remote show bot:list.txt").stdout, right)
        self.assertIn("pr create --head bot", self.read("gh.log"))

    def test_a_shard_that_can_not_run_fails_its_job(self):
        self.shell("fakecheck-nightly shard night 1/2 --op nothing", code=2)
        self.assertIn("fakecheck-nightly merge FOLDER", self.shell("fakecheck-nightly", code=2).stderr)

    def test_the_slurm_script_compares_each_night_with_the_last(self):
        self.stand_in("sbatch", SBATCH)
        self.write("list.txt", "")
        submit = f"'{ROOT}/examples/nightly/slurm.sh' nights 3 {OPTIONS}"
        self.assertNotIn("since the baseline", self.shell(submit).stderr)
        self.assertIn("since the baseline: 0 new, 0 changed, 0 fixed", self.shell(submit).stderr)
        self.assertEqual(len(list(self.folder.glob("nights/*/report.html"))), 2)
