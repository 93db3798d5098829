use kubectl_cleanup_sdk::prelude::*;

use crate::Labels;

fields! {
    pub struct Service { spec: Spec }
    pub struct Spec { selector: Labels }
    pub struct Pod { metadata: Metadata }
}

pub fn selector_of(service: &Service) -> Labels {
    service.spec.selector.clone()
}

pub fn labels_of(pod: Pod) -> Labels {
    pod.metadata.labels
}
