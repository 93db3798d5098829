rule: pending-claims
summary: Deletes claims that have never been bound, and that no Pod or workload asks for
delete: persistentvolumeclaims
read:
  users:
    type: pods
    by: >-
      object.spec.?volumes.orValue([]).filter(v, has(v.persistentVolumeClaim))
        .map(v, object.metadata.namespace + "/" + v.persistentVolumeClaim.claimName)
  # A claim may wait for the first Pod of a workload that has none now.
  deployments: {type: deployments.apps, by: object.metadata.namespace, optional: true}
  statefulSets: {type: statefulsets.apps, by: object.metadata.namespace, optional: true}
  daemonSets: {type: daemonsets.apps, by: object.metadata.namespace, optional: true}
  jobs: {type: jobs.batch, by: object.metadata.namespace, optional: true}
  cronJobs: {type: cronjobs.batch, by: object.metadata.namespace, optional: true}
variables:
  - name: volumes
    expression: >-
      (deployments[object.metadata.namespace] + statefulSets[object.metadata.namespace]
        + daemonSets[object.metadata.namespace] + jobs[object.metadata.namespace]
        + cronJobs[object.metadata.namespace].map(c, c.spec.jobTemplate)
      ).map(w, w.spec.?template.spec.volumes.orValue([])).flatten()
when: object.status.phase == "Pending"
unless:
  - if: size(users[object.metadata.namespace + "/" + object.metadata.name]) > 0
    because: a Pod waits for it
  - if: variables.volumes.exists(v, v.?persistentVolumeClaim.claimName.orValue("") == object.metadata.name)
    because: the next Pod of a workload will ask for it
  - if: >-
      statefulSets[object.metadata.namespace].exists(s, s.spec.?volumeClaimTemplates.orValue([])
        .exists(t, object.metadata.name.startsWith(t.metadata.name + "-" + s.metadata.name + "-")))
    because: it is for a Pod of a StatefulSet
  - if: has(object.metadata.ownerReferences)
    because: its owner decides about it
reason: it has no volume and no Pod
olderThan: 7d
