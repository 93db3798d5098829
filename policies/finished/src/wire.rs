//! What is read of Jobs, Pods and the workloads that may wait for a Job.

use kubectl_cleanup_sdk::Fields;
use kubectl_cleanup_sdk::prelude::*;

pub const JOBS: Type = Type::new("batch/v1", "jobs");
pub const PODS: Type = Type::new("v1", "pods");
pub const WORKLOADS: [(Type, &str); 4] = [
    (Type::new("apps/v1", "deployments"), "Deployment"),
    (Type::new("apps/v1", "statefulsets"), "StatefulSet"),
    (Type::new("apps/v1", "daemonsets"), "DaemonSet"),
    (Type::new("batch/v1", "cronjobs"), "CronJob"),
];

fields! {
    pub struct Job { metadata: Metadata, spec: JobSpec, status: JobStatus }
    pub struct JobSpec { ttl_seconds_after_finished: Option<i64>, template: Template }
    pub struct JobStatus { conditions: Vec<Condition>, completion_time: Option<Timestamp> }

    pub struct Pod { metadata: Metadata, spec: PodSpec, status: PodStatus }
    pub struct PodStatus {
        phase: String,
        reason: String,
        start_time: Option<Timestamp>,
        conditions: Vec<Transition>,
        container_statuses: Vec<ContainerStatus>,
        init_container_statuses: Vec<ContainerStatus>,
    }
    pub struct Transition { last_transition_time: Option<Timestamp> }
    pub struct ContainerStatus { state: ContainerState }
    pub struct ContainerState { terminated: Terminated }
    pub struct Terminated { finished_at: Option<Timestamp> }

    pub struct Workload { spec: WorkloadSpec }
    pub struct WorkloadSpec { template: Template, job_template: Option<JobTemplate> }
    pub struct JobTemplate { spec: JobSpec }
    pub struct Template { spec: PodSpec }
    pub struct PodSpec { init_containers: Vec<Container>, containers: Vec<Container> }
    pub struct Container { command: Vec<String>, args: Vec<String>, env: Vec<Variable> }
    pub struct Variable { name: String, value: String }
}

impl Pod {
    /// The containers are much to read, and matter only if a Job may go.
    pub fn fields(with_containers: bool) -> Value {
        let mut fields = Self::wanted();
        if let Some(fields) = fields.as_object_mut().filter(|_| !with_containers) {
            fields.remove("spec");
        }
        fields
    }
}

impl WorkloadSpec {
    pub fn pod(&self) -> &PodSpec {
        &self.job_template.as_ref().map_or(&self.template, |job| &job.spec.template).spec
    }
}
