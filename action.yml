name: pytest-modeleval
description: Gate a model on its *.eval.yaml specs, upload the reports, and keep one pull request comment up to date
branding: {icon: check-circle, color: blue}
inputs:
  args:
    description: More arguments for pytest, such as the folder of the specs. Quote those that hold spaces
    default: ""
  working-directory:
    description: Where pytest runs
    default: "."
  python:
    description: The interpreter. If it lacks the plugin, the action's own copy is installed into it
    default: python
  base-ref:
    description: The git ref to hold the change against; `auto` is what it is being merged onto, `none` turns it off
    default: auto
  name:
    description: Names the artifact and the comment. Give each use in a workflow, and each matrix job, its own
    default: model-eval-report
  upload:
    description: Whether to upload the reports, which can hold examples from the data
    default: "true"
  comment:
    description: "Whether to comment on the pull request. It needs `pull-requests: write`"
    default: "true"
  token:
    description: The token for the comment, and for reading labels in a merge queue. The step that runs pytest is not given it
    default: ${{ github.token }}
outputs:
  outcome:
    description: passed, warned, failed or error
    value: ${{ steps.gate.outputs.outcome }}
  report-dir:
    description: The folder with the reports
    value: ${{ steps.gate.outputs.report-dir }}
runs:
  using: composite
  steps:
    - id: queued
      name: Read the labels of the queued pull request
      if: ${{ github.event_name == 'merge_group' }}
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/queued.sh"
    - id: gate
      name: Gate the models
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MODELEVAL_ACCEPTED_IN_QUEUE: ${{ steps.queued.outputs.accepted }}
        MODELEVAL_ARGS: ${{ inputs.args }}
        MODELEVAL_BASE_REF: ${{ inputs.base-ref }}
        MODELEVAL_PYTHON: ${{ inputs.python }}
      run: exec bash "$GITHUB_ACTION_PATH/.github/action/gate.sh"
    - id: upload
      name: Upload the reports
      if: ${{ !cancelled() && inputs.upload == 'true' && steps.gate.outputs.report-dir != '' }}
      continue-on-error: true
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.gate.outputs.report-dir }}
        overwrite: true
    - name: Comment on the pull request
      if: ${{ !cancelled() && inputs.comment == 'true' && github.event.pull_request.number }}
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        NAME: ${{ inputs.name }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        REPORT_DIR: ${{ steps.gate.outputs.report-dir }}
        REPORT_URL: ${{ steps.upload.outputs.artifact-url }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/comment.sh"
