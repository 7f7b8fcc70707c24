# Skills, instructions and included manifests can have any name, so no pattern says when a hook has work.
- id: agentform-check
  name: agentform check
  description: Fail if the agents' tracked files differ from agentform.yaml, in a project or in dotfiles of any layout.
  entry: agentform check --repo
  language: python
  pass_filenames: false
  always_run: true
- id: agentform-validate
  name: agentform validate
  description: Fail if agentform.yaml has errors, under any profile.
  entry: agentform validate
  language: python
  pass_filenames: false
  always_run: true
