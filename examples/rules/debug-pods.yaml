rule: debug-pods
summary: Deletes the Pods that `kubectl debug node/…` leaves behind
delete: pods
when: object.metadata.name.startsWith("node-debugger-") && !has(object.metadata.ownerReferences)
unless:
  - if: object.?status.phase.orValue("") == "Running"
    because: someone may still be in it
reason: it was made to debug the node ${object.spec.nodeName}
olderThan: 12h
