rule: closed-previews
summary: Deletes the preview namespaces of pull requests that are no longer open
delete: namespaces
selector: example.com/pull-request
parameters:
  open: {type: list, help: The numbers of the open pull requests}
variables:
  - {name: number, expression: 'object.metadata.labels["example.com/pull-request"]'}
when: '!(variables.number in params.open)'
reason: pull request ${variables.number} is not open
# A pull request may be newer than the list.
olderThan: 1h
