//! Runs a policy's WebAssembly, with nothing but the `host` interface and an empty WASI.

mod compile;
mod imports;
mod limits;

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use wasmtime::Store;

use crate::policy::{Answer, Manifest, Policy, Request, Session, shortened};
use crate::support::failure::Failure;
use bindings::CleanupPolicyPre;
use bindings::exports::kubectl_cleanup::policy::policy::Answer as GuestAnswer;
pub use compile::as_component;
use imports::Guest;
use limits::Meter;

mod bindings {
    wasmtime::component::bindgen!({
        path: "embedded/policy.wit",
        imports: {
            "kubectl-cleanup:policy/host.[method]listing.next-page": async | trappable,
            "kubectl-cleanup:policy/host.discover": async | trappable,
            default: trappable,
        },
        exports: { default: async },
    });
}

/// A compiled and linked component. Each call gets a new instance, so a policy keeps no state and
/// a trap spoils nothing.
pub struct Sandbox(CleanupPolicyPre<Guest>);

impl Sandbox {
    /// Takes a component, or a core module that wit-bindgen has prepared.
    pub async fn load(bytes: impl AsRef<[u8]> + Send + 'static) -> Result<Self> {
        tokio::task::spawn_blocking(move || compile::link(bytes.as_ref()).map(Self)).await?
    }

    pub async fn describe(&self) -> Result<Manifest> {
        let (mut store, meter) = self.store(None);
        let call = async {
            let instance = self.0.instantiate_async(&mut store).await?;
            instance.kubectl_cleanup_policy_policy().call_describe(&mut store).await
        };
        let json = meter.run(self.0.engine(), call).await;
        let printed = store.into_data().finish().1.join("\n");
        Manifest::parse(
            &json.with_context(|| format!("cannot get its manifest{}", colon(&printed)))?,
        )
    }

    fn store(&self, session: Option<Session>) -> (Store<Guest>, Arc<Meter>) {
        let meter = Arc::new(Meter::default());
        let mut store = Store::new(self.0.engine(), Guest::new(session, meter.clone()));
        store.limiter(|guest| &mut guest.memory);
        // Yielding lets the meter, and the rest of the run, go on beside a busy policy.
        store.set_epoch_deadline(1);
        store.epoch_deadline_async_yield_and_update(1);
        (store, meter)
    }
}

#[async_trait]
impl Policy for Sandbox {
    async fn evaluate(
        &self,
        request: &Request,
        session: Session,
    ) -> (Session, Result<Answer, Failure>) {
        let request = serde_json::to_string(request).expect("a request has string keys only");
        let (mut store, meter) = self.store(Some(session));
        let call = async {
            let instance = self.0.instantiate_async(&mut store).await?;
            instance.kubectl_cleanup_policy_policy().call_evaluate(&mut store, &request).await
        };
        let answer = meter.run(self.0.engine(), call).await.map(|answer| match answer {
            GuestAnswer::Done => Answer::Done,
            GuestAnswer::Waiting(reason) => Answer::Waiting(shortened(reason)),
            GuestAnswer::Failed(reason) => Answer::Failed(shortened(reason)),
        });
        let (session, printed) = store.into_data().finish();
        let mut session = session.expect("the store was given a session");
        session.said().printed = printed;
        (session, answer)
    }
}

fn colon(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(": {text}") }
}
