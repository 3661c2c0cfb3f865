#!/usr/bin/env bash
# The action's first step. Its exit status is pytest's.
set -euo pipefail

python=$MODELEVAL_PYTHON
# A new folder outside the checkout, so that nothing in the branch can pose as this run's report.
scratch=$(mktemp -d "$RUNNER_TEMP/modeleval.XXXXXX")
report=$scratch/report
echo "report-dir=$report" >>"$GITHUB_OUTPUT"

if ! "$python" -c "import pytest_modeleval, pytest" 2>/dev/null; then
  "$python" -m pip install --quiet "$GITHUB_ACTION_PATH"
fi

base=$MODELEVAL_BASE_REF
if [[ $base == auto && -n ${GITHUB_BASE_REF:-} ]]; then
  base=origin/$GITHUB_BASE_REF
  if ! git rev-parse --quiet --verify "refs/remotes/$base" >/dev/null; then
    fetch=(git fetch --quiet --no-tags)
    if [[ $(git rev-parse --is-shallow-repository) == true ]]; then fetch+=(--depth=1); fi
    # Should this fail, the plugin reports the missing ref along with the fix.
    "${fetch[@]}" origin "+refs/heads/$GITHUB_BASE_REF:refs/remotes/$base" || true
  fi
fi

# xargs splits at spaces and honours quotes, but unlike the shell it runs nothing.
printf '%s' "$MODELEVAL_ARGS" | xargs printf '%s\0' >"$scratch/arguments"
arguments=(--model-eval "--model-eval-report=$report")
if [[ $base != auto && $base != none ]]; then arguments+=("--model-eval-base-ref=$base"); fi
while IFS= read -r -d '' argument; do
  if [[ -n $argument ]]; then arguments+=("$argument"); fi
done <"$scratch/arguments"

status=0
"$python" -m pytest "${arguments[@]}" || status=$?

read_outcome='import json, sys; print(json.load(open(sys.argv[1], encoding="utf-8"))["outcome"])'
outcome=$("$python" -c "$read_outcome" "$report/results.json" 2>/dev/null) || outcome=error
echo "outcome=$outcome" >>"$GITHUB_OUTPUT"
# A process that exits with 0 in mid-run has judged nothing.
if [[ $status == 0 && $outcome != passed && $outcome != warned ]]; then status=1; fi
exit "$status"
