#!/usr/bin/env bash
# The action's first step. Its exit status is pytest's.
set -euo pipefail

python=$MODELEVAL_PYTHON
# A new folder outside the checkout, so that nothing in the branch can pose as this run's report.
scratch=$(mktemp -d "$RUNNER_TEMP/modeleval.XXXXXX")
report=$scratch/report
echo "report-dir=$report" >>"$GITHUB_OUTPUT"

if ! "$python" -c "import pytest_modeleval, pytest" 2>/dev/null; then
  if "$python" -c "import pip" 2>/dev/null; then
    "$python" -m pip install --quiet "$GITHUB_ACTION_PATH"
  elif command -v uv >/dev/null; then
    uv pip install --quiet --python "$(command -v "$python")" "$GITHUB_ACTION_PATH"
  else
    "$python" -m ensurepip >/dev/null
    "$python" -m pip install --quiet "$GITHUB_ACTION_PATH"
  fi
fi

# Prints a Python expression over the event that started the workflow.
from_event() {
  "$python" -c "import json, sys; event = json.loads(sys.stdin.buffer.read() or '{}'); print($1)" \
    <"${GITHUB_EVENT_PATH:-/dev/null}"
}

# Should a fetch fail, the plugin reports the missing ref along with the fix.
fetch_if_missing() {
  if git cat-file -e "$1^{commit}" 2>/dev/null; then return; fi
  local fetch=(git fetch --quiet --no-tags)
  if [[ $(git rev-parse --is-shallow-repository) == true ]]; then fetch+=(--depth=1); fi
  "${fetch[@]}" origin "${2:-$1}" || true
}

base=$MODELEVAL_BASE_REF
event=${GITHUB_EVENT_NAME:-pull_request}
if [[ $base == auto && $event == merge_group ]]; then
  base=$(from_event 'event["merge_group"]["base_sha"]')
  fetch_if_missing "$base"
elif [[ $base == auto && -n ${GITHUB_BASE_REF:-} ]]; then
  # The target branch may have moved since GitHub merged the pull request onto it. A shallow clone hides a commit's
  # parents from `rev-parse`, but not from `cat-file`.
  merge=${GITHUB_SHA:-HEAD}
  fetch_if_missing "$merge"
  parents=$(git cat-file commit "$merge" | sed -n '1,/^$/s/^parent //p') || true
  if [[ $event == pull_request && $parents == *$'\n'* ]]; then
    base=${parents%%$'\n'*}
    fetch_if_missing "$base"
  else
    base=origin/$GITHUB_BASE_REF
    fetch_if_missing "$base" "+refs/heads/$GITHUB_BASE_REF:refs/remotes/$base"
  fi
fi
labels='event.get("pull_request", {}).get("labels", [])'
accepted=$(from_event "json.dumps(any(label['name'].lower() == 'model-eval: accepted' for label in $labels))")

# xargs splits at spaces and honours quotes, but unlike the shell it runs nothing.
printf '%s' "$MODELEVAL_ARGS" | xargs printf '%s\0' >"$scratch/arguments"
arguments=(--model-eval "--model-eval-report=$report")
if [[ $base != auto && $base != none ]]; then arguments+=("--model-eval-base-ref=$base"); fi
if [[ $accepted == true || ${MODELEVAL_ACCEPTED_IN_QUEUE:-} == true ]]; then
  arguments+=(--model-eval-accept-loosened)
fi
while IFS= read -r -d '' argument; do
  if [[ -n $argument ]]; then arguments+=("$argument"); fi
done <"$scratch/arguments"

status=0
"$python" -m pytest "${arguments[@]}" &
pytest=$!
# A cancelled job signals only this shell, and pytest must hear of it to remove its copies of the data.
trap 'kill -TERM "$pytest"; wait "$pytest" || true' INT TERM
wait "$pytest" || status=$?

read_outcome='import json, sys; print(json.load(open(sys.argv[1], encoding="utf-8"))["outcome"])'
outcome=$("$python" -c "$read_outcome" "$report/results.json" 2>/dev/null) || outcome=error
echo "outcome=$outcome" >>"$GITHUB_OUTPUT"
# A process that exits with 0 in mid-run has judged nothing.
if [[ $status == 0 && $outcome != passed && $outcome != warned ]]; then status=1; fi
exit "$status"
