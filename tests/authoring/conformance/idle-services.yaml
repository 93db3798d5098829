rule: idle-services
summary: Delete the Services whose selector matches no Pod
delete: services
read:
  pods: {type: pods, by: object.metadata.namespace}
variables:
  - name: selector
    expression: object.?spec.?selector.orValue({})
when: "true"
unless:
  - if: size(variables.selector) == 0
    because: it has no selector
  - if: >-
      pods[object.metadata.namespace].exists(pod,
        variables.selector.all(key, pod.metadata.?labels[?key] == optional.of(variables.selector[key])))
    because: it selects a Pod
reason: it selects no Pod
