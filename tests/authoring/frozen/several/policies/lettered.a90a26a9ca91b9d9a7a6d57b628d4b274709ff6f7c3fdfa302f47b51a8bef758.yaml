rule: lettered
delete: configmaps
parameters:
  name: {type: string, help: The label that an object must have}
  notice: {type: string, default: none, help: Goes into the reason}
when: object.metadata.?labels[?params.name].hasValue()
reason: it has the label ${params.name}, and the notice ${params.notice}
