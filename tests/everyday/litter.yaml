# Ordinary litter, each kind beside look-alikes that are in use. What is named `old-…` is litter,
# and nothing else is. `litter.rs` adds what is too long or too alike to write out.

# A workload that is scaled to zero, and all that hangs on it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: storefront, namespace: shop}
spec:
  replicas: 0
  selector: {matchLabels: {app: storefront}}
  template:
    metadata: {labels: {app: storefront}}
    spec:
      serviceAccountName: till
      priorityClassName: urgent
      initContainers: [{name: gate, image: example.invalid/kubectl, args: [wait, job/schema-setup]}]
      containers: [{name: main, image: example.invalid/shop, envFrom: [{secretRef: {name: login}}]}]
      volumes: [{name: a, configMap: {name: prices}}, {name: b, persistentVolumeClaim: {claimName: uploads}}]
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: till, namespace: shop}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: shop}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: old-account, namespace: shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: prices, namespace: shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: old-prices, namespace: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: old-login, namespace: shop}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 9}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 1, globalDefault: true}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: old-priority}, value: 5}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: none}, provisioner: disks.example.com}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: old-class}, provisioner: disks.example.com}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: general, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: disks.example.com
---
apiVersion: v1
kind: Service
metadata: {name: door, namespace: shop}
spec: {type: LoadBalancer, selector: {app: storefront}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: old-door, namespace: shop}
spec: {type: LoadBalancer, selector: {app: retired}, ports: [{port: 80}]}
---
{apiVersion: v1, kind: Service, metadata: {name: old-service, namespace: shop}, spec: {selector: {app: retired}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: by-hand, namespace: shop}, spec: {ports: [{port: 80}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: entrance, namespace: shop}
spec: {defaultBackend: {service: {name: door, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: old-entrance, namespace: shop}
spec: {defaultBackend: {service: {name: retired, port: {number: 80}}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: scaler, namespace: shop}
spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: storefront}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: of-an-unknown-type, namespace: shop}
spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: canary}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: old-scaler, namespace: shop}
spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: retired}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: budget, namespace: shop}, spec: {selector: {matchLabels: {app: storefront}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: old-budget, namespace: shop}, spec: {selector: {matchLabels: {app: retired}}}}
---
# It may be a guard, so `scan` leaves it alone.
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: quarantine, namespace: shop}, spec: {podSelector: {matchLabels: {app: retired}}}}
---

# A CronJob between its runs, and a custom workload with no Pod.
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: shop}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        metadata: {labels: {app: nightly}}
        spec: {restartPolicy: Never, containers: [{name: main, image: example.invalid/tool}]}
---
{apiVersion: v1, kind: Service, metadata: {name: reports, namespace: shop}, spec: {selector: {app: nightly}, ports: [{port: 80}]}}
---
apiVersion: example.com/v1
kind: Database
metadata: {name: orders, namespace: shop}
spec: {podLabels: {app: sql}, tls: sql-tls}
---
{apiVersion: v1, kind: Service, metadata: {name: sql, namespace: shop}, spec: {selector: {app: sql}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: orders-credentials, namespace: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: sql-tls-cacert, namespace: shop}}
---

# A controller that reads its settings through the API, and a sidecar that selects by a label.
apiVersion: apps/v1
kind: Deployment
metadata: {name: pilot-manager, namespace: fleet, labels: {app.kubernetes.io/part-of: fleet}}
spec:
  selector: {matchLabels: {run: pilot}}
  template:
    metadata: {labels: {run: pilot}}
    spec:
      serviceAccountName: crew
      containers: [{name: main, image: example.invalid/tool, env: [{name: LABEL, value: chart-board}]}]
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: crew, namespace: fleet}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: tuning, namespace: fleet, labels: {app.kubernetes.io/part-of: fleet}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: pilot-certs, namespace: fleet}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: sales, namespace: shop, labels: {chart-board: "1"}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: old-scrap, namespace: fleet}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "fleet:reader"}
rules: [{apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: readers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "fleet:reader"}
subjects: [{kind: ServiceAccount, name: crew, namespace: fleet}, {kind: ServiceAccount, name: retired, namespace: fleet}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: old-readers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: retired, namespace: fleet}]
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "old-fleet:writer"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: more-to-view, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: clerk, namespace: shop}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: old-role, namespace: shop}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: people, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: clerk}
subjects: [{kind: Group, name: clerks}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: old-binding, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: clerk}
subjects: [{kind: ServiceAccount, name: retired, namespace: shop}]
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: attachment}
spec: {attacher: disks.example.com, nodeName: worker, source: {persistentVolumeName: spare}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: old-attachment}
spec: {attacher: disks.example.com, nodeName: retired, source: {persistentVolumeName: retired}}
