//! Pods, and what makes them.

use std::collections::BTreeMap;

use crate::Type;

crate::fields! {
    /// A Pod, or an object that holds the template of one.
    pub struct Workload { metadata: WorkloadMetadata, spec: WorkloadSpec, status: WorkloadStatus }
    pub struct WorkloadMetadata {
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
    }
    pub struct WorkloadSpec {
        service_account_name: String,
        template: Option<PodTemplate>,
        job_template: Option<JobTemplate>,
    }
    pub struct JobTemplate { spec: JobSpec }
    pub struct JobSpec { template: PodTemplate }
    pub struct PodTemplate { metadata: WorkloadMetadata, spec: PodSpec }
    pub struct PodSpec { service_account_name: String }
    pub struct WorkloadStatus { phase: String, conditions: Vec<WorkloadCondition> }
    /// Without its times, so that a new time causes no evaluation.
    pub struct WorkloadCondition { r#type: String, status: String }
}

impl Workload {
    /// Kubernetes' own types of workload, each with its kind. Owners come before what they own.
    pub const TYPES: [(Type, &str); 8] = [
        (Type::new("apps/v1", "deployments"), "Deployment"),
        (Type::new("apps/v1", "statefulsets"), "StatefulSet"),
        (Type::new("apps/v1", "daemonsets"), "DaemonSet"),
        (Type::new("batch/v1", "cronjobs"), "CronJob"),
        (Type::new("v1", "replicationcontrollers"), "ReplicationController"),
        (Type::new("apps/v1", "replicasets"), "ReplicaSet"),
        (Type::new("batch/v1", "jobs"), "Job"),
        (Type::new("v1", "pods"), "Pod"),
    ];

    /// The ServiceAccount that its Pods run as.
    pub fn account(&self) -> &str {
        let spec = self.template().map(|pod| &pod.spec.service_account_name);
        match spec.unwrap_or(&self.spec.service_account_name).as_str() {
            "" => "default",
            name => name,
        }
    }

    pub fn pod_labels(&self) -> &BTreeMap<String, String> {
        &self.template().map_or(&self.metadata, |pod| &pod.metadata).labels
    }

    /// Its own, and that of its Pods.
    pub fn all_metadata(&self) -> impl Iterator<Item = &WorkloadMetadata> {
        std::iter::once(&self.metadata).chain(self.template().map(|pod| &pod.metadata))
    }

    /// Whether it is a Pod or a Job that has run to its end.
    pub fn has_finished(&self) -> bool {
        let is_an_end = |it: &WorkloadCondition| {
            matches!(&*it.r#type, "Complete" | "Failed") && it.status == "True"
        };
        matches!(&*self.status.phase, "Succeeded" | "Failed")
            || self.status.conditions.iter().any(is_an_end)
    }

    fn template(&self) -> Option<&PodTemplate> {
        let of_jobs = self.spec.job_template.as_ref().map(|job| &job.spec.template);
        of_jobs.or(self.spec.template.as_ref())
    }
}
