#!/usr/bin/env bash
# A merge queue's event has no labels, but its branch names the pull request: gh-readonly-queue/main/pr-7-SHA.
set -uo pipefail

if [[ $GITHUB_REF =~ /pr-([0-9]+)-[0-9a-f]+$ ]] &&
  accepted=$(gh api "repos/$GITHUB_REPOSITORY/pulls/${BASH_REMATCH[1]}" \
    --jq 'any(.labels[]; .name | ascii_downcase == "model-eval: accepted")'); then
  echo "accepted=$accepted" >>"$GITHUB_OUTPUT"
else
  echo "::warning title=Model evaluation::The labels of the queued pull request could not be read, so no easing is" \
    "accepted. The job needs 'pull-requests: read'."
fi
