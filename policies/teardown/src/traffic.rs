//! Load balancers. A controller's finalizer keeps each object until its balancer is gone.

use kubectl_cleanup_sdk::prelude::*;

use crate::progress::Progress;
use crate::wire::{Entrance, GATEWAYS, INGRESSES, SERVICES};

pub fn give_back(progress: &mut Progress) -> Result<()> {
    // A Gateway may own a Service, so it comes first.
    for of in [GATEWAYS, INGRESSES, SERVICES] {
        for entrance in progress.list::<Entrance>(of.clone())? {
            let is_balancer = entrance.spec.r#type == "LoadBalancer";
            // A controller may have begun to make one, or have dropped the address of one that goes.
            let is_held = of != SERVICES && !entrance.metadata.finalizers.is_empty();
            let reason = match entrance.address() {
                Some(address) => format!("it holds the address {address}"),
                None if is_balancer || is_held => "it may hold a load balancer".to_owned(),
                None => continue,
            };
            if is_balancer
                && entrance.address().is_some()
                && entrance.metadata.finalizers.is_empty()
            {
                let doubt = "has no finalizer, so nothing shows when its load balancer is gone";
                progress.run.warn(format!("{entrance} {doubt}"));
            }
            let step = Step::delete(&entrance, reason).tag("load-balancer");
            progress.delete(&entrance, &entrance.metadata, step);
        }
    }
    Ok(())
}
