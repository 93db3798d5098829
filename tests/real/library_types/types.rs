pub use k8s_openapi::api::core::v1::{Pod, Service};

use crate::Labels;

pub fn selector_of(service: &Service) -> Labels {
    service.spec.as_ref().and_then(|spec| spec.selector.clone()).unwrap_or_default()
}

pub fn labels_of(pod: Pod) -> Labels {
    pod.metadata.labels.unwrap_or_default()
}
