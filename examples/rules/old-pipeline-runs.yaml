rule: old-pipeline-runs
summary: Deletes all but the newest five finished runs of each Tekton pipeline
delete: pipelineruns.tekton.dev
selector: tekton.dev/pipeline
when: object.?status.completionTime.hasValue()
keepNewest: {count: 5, by: 'object.metadata.labels["tekton.dev/pipeline"]'}
reason: five later runs of ${object.metadata.labels["tekton.dev/pipeline"]} have finished
