rule: old-workflows
summary: Deletes finished Argo workflows, and keeps the failed ones longer
delete: workflows.argoproj.io
selector: workflows.argoproj.io/completed=true
parameters:
  succeeded: {type: duration, default: 1d, help: How long to keep one that succeeded}
  failed: {type: duration, default: 14d, help: How long to keep any other}
when: >-
  age(object.status.finishedAt) > (object.status.phase == "Succeeded" ? params.succeeded : params.failed)
reason: it ended as ${object.status.phase} at ${object.status.finishedAt}
