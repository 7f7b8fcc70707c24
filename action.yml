name: agentform
description: Check that coding agents' committed files match agentform.yaml, or show the plan.
branding: {icon: check-square, color: blue}

inputs:
  command:
    description: "`check` or `plan`."
    default: check
  working-directory:
    description: The folder to run in. The other paths start here.
    default: .
  manifest:
    description: The manifest. By default, agentform.yaml in that folder or above it.
  profile:
    description: The profile.
  home:
    description: A folder of the checkout to take as the home. `check` finds dotfiles in any layout without it.
  repo:
    description: For `check`, compare only the files that git tracks.
    default: "true"
  base:
    description: For `check`, a commit whose lock the skills' version gate is held to.
  diff:
    description: Also show the exact text, with secrets masked.
    default: "false"
  fail-on-drift:
    description: Fail when `check` finds changes, or entries that `unmanaged` forbids. An error always fails.
    default: "true"
  python:
    description: The Python to install agentform with, 3.11 or later.
    default: python3

outputs:
  has-changes:
    description: "`true` or `false`; empty after an error."
    value: ${{ steps.run.outputs.has-changes }}
  exit-code:
    description: 0 for no changes, 1 for an error, 2 for changes or forbidden entries.
    value: ${{ steps.run.outputs.exit-code }}
  markdown-file:
    description: A file with the report, ready to post as a comment.
    value: ${{ steps.run.outputs.markdown-file }}

# An expression inside a script would be run as shell code, so values arrive through `env` alone.
runs:
  using: composite
  steps:
    - id: install
      name: Install agentform
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
      run: |
        venv=$(mktemp -d "$RUNNER_TEMP/agentform.XXXXXX")
        # -I keeps a venv.py or pip.py of the checkout from being imported.
        if ! "$INPUT_PYTHON" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
          echo "::error title=agentform::The input python must name Python 3.11 or later."
          exit 1
        fi
        "$INPUT_PYTHON" -I -m venv "$venv"
        bin=$venv/bin
        [ -d "$bin" ] || bin=$venv/Scripts
        cd "$GITHUB_ACTION_PATH"
        "$bin/python" -I -m pip install --quiet --disable-pip-version-check -c constraints.txt .
        echo "agentform=$bin/agentform" >> "$GITHUB_OUTPUT"

    - id: run
      name: Run agentform
      shell: bash
      env:
        AGENTFORM: ${{ steps.install.outputs.agentform }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_FOLDER: ${{ inputs.working-directory }}
        INPUT_MANIFEST: ${{ inputs.manifest }}
        INPUT_PROFILE: ${{ inputs.profile }}
        INPUT_HOME: ${{ inputs.home }}
        INPUT_REPO: ${{ inputs.repo }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_DIFF: ${{ inputs.diff }}
        INPUT_FAIL: ${{ inputs.fail-on-drift }}
      run: |
        # No message repeats an input, which could hold a workflow command.
        refuse() {
          echo "::error title=agentform::$1"
          echo "exit-code=1" >> "$GITHUB_OUTPUT"
          exit 1
        }
        for switch in "$INPUT_REPO" "$INPUT_DIFF" "$INPUT_FAIL"; do
          case $switch in
            true | false) ;;
            *) refuse "The inputs repo, diff and fail-on-drift take true or false." ;;
          esac
        done
        cd -- "${INPUT_FOLDER:-.}" >/dev/null 2>&1 || refuse "The input working-directory names no folder."

        case $INPUT_COMMAND in
          plan) words=(plan --detailed-exitcode) ;;
          check)
            words=(check)
            if [ "$INPUT_REPO" = true ]; then words+=(--repo); fi
            if [ -n "$INPUT_BASE" ]; then words+=("--base=$INPUT_BASE"); fi
            ;;
          *) refuse "The input command takes check or plan." ;;
        esac
        if [ -n "$INPUT_MANIFEST" ]; then words+=("--file=$INPUT_MANIFEST"); fi
        if [ -n "$INPUT_PROFILE" ]; then words+=("--profile=$INPUT_PROFILE"); fi
        if [ -n "$INPUT_HOME" ]; then words+=("--home=$INPUT_HOME"); fi
        if [ "$INPUT_DIFF" = true ]; then words+=(--diff); fi

        report=$(mktemp -d "$RUNNER_TEMP/agentform.XXXXXX")/report.md
        code=0
        "$AGENTFORM" "${words[@]}" --format markdown > "$report" || code=$?
        tee -a "$GITHUB_STEP_SUMMARY" < "$report"
        {
          echo "exit-code=$code"
          echo "markdown-file=$report"
          case $code in
            0) echo "has-changes=false" ;;
            2) echo "has-changes=true" ;;
          esac
        } >> "$GITHUB_OUTPUT"

        if [ "$code" = 2 ] && { [ "$INPUT_COMMAND" = plan ] || [ "$INPUT_FAIL" = false ]; }; then code=0; fi
        exit "$code"
