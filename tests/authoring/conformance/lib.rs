//! The Services whose selector matches no Pod, in Rust.

mod types;

use std::collections::BTreeMap;

use kubectl_cleanup_sdk::prelude::*;
use types::{Pod, Service, labels_of, selector_of};

type Labels = BTreeMap<String, String>;

const SERVICES: Type = Type::new("v1", "services");
const PODS: Type = Type::new("v1", "pods");

parameters! {
    pub struct IdleServices {}
}

impl Policy for IdleServices {
    fn manifest() -> Manifest {
        Manifest::new("idle-services", "0.1.0", "Delete the Services whose selector matches no Pod")
            .namespace(NamespaceUse::Targets)
            .grant(Grant::on([SERVICES]).read().delete())
            .grant(Grant::on([PODS]).read())
    }

    fn evaluate(&self, run: &Run) -> Result<Answer> {
        let services = run.list::<Service>(SERVICES.in_namespace(run.namespace()))?;
        let mut pods = BTreeMap::<_, Vec<Labels>>::new();
        for pod in run.list::<Pod>(PODS.in_namespace(run.namespace()))? {
            pods.entry(pod.namespace).or_default().push(labels_of(pod.fields));
        }

        for service in &services {
            let selector = selector_of(service);
            let selects = |labels: &Labels| {
                selector.iter().all(|(key, value)| labels.get(key) == Some(value))
            };
            if selector.is_empty() {
                run.keep(service, "it has no selector");
            } else if pods.get(&service.namespace).is_some_and(|pods| pods.iter().any(selects)) {
                run.keep(service, "it selects a Pod");
            } else {
                run.propose(Step::delete(service, "it selects no Pod"));
            }
        }
        Ok(Answer::Done)
    }
}

export!(IdleServices);
