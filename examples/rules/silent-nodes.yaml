rule: silent-nodes
summary: Deletes Nodes that have not reported for a week
delete: nodes
selector: '!node-role.kubernetes.io/control-plane'
variables:
  - name: ready
    expression: object.status.conditions.filter(c, c.type == "Ready")[0]
when: variables.ready.status == "Unknown"
reason: its kubelet has been silent since ${variables.ready.lastTransitionTime}
since: variables.ready.lastTransitionTime
olderThan: 7d
