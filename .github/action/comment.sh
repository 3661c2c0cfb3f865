#!/usr/bin/env bash
# Keeps one comment per NAME on the pull request. It never fails the job: the verdict is the gate's alone.
set -uo pipefail

give_up() {
  echo "::notice title=Model evaluation::No comment was posted, since the token cannot write to this pull request" \
    "(as on a fork, or without 'pull-requests: write') or GitHub did not answer. See the job's summary."
  exit 0
}

marker="<!-- pytest-modeleval: $(printf '%s' "$NAME" | cksum | cut -d ' ' -f 1) -->"
run_url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID
body=$(mktemp "$RUNNER_TEMP/modeleval-comment.XXXXXX") || give_up
{
  echo "$marker"
  cat "$REPORT_DIR/summary.md" 2>/dev/null || printf '## Model evaluation: error\n\nThe run left no report.\n'
  printf '\n[Run](%s)%s\n' "$run_url" "${REPORT_URL:+ · [Full report]($REPORT_URL)}"
} >"$body"

# A person who quotes the marker keeps their comment. Only a personal token has a user of its own.
login=$(gh api user --jq .login 2>/dev/null) || login=
ours="(.user.type == \"Bot\" or .user.login == \"$login\") and (.body | startswith(\"$marker\"))"
issues=repos/$GITHUB_REPOSITORY/issues
found=$(gh api --paginate "$issues/$PULL_REQUEST/comments" --jq ".[] | select($ours) | .id") || give_up

if [[ -n $found ]]; then
  gh api --silent --method PATCH "$issues/comments/${found%%$'\n'*}" --field "body=@$body" || give_up
else
  gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field "body=@$body" || give_up
fi
