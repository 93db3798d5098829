//! Write policies for `kubectl cleanup`.
//!
//! A policy reads a cluster and proposes steps, each with a reason. The host asks, backs up,
//! writes and waits.
//!
//! ```
//! use kubectl_cleanup_sdk::prelude::*;
//!
//! const CONFIG_MAPS: Type = Type::new("v1", "configmaps");
//!
//! parameters! {
//!     pub struct Scratch {
//!         /// Delete the ConfigMaps whose names start with this
//!         prefix: String [default("scratch-")],
//!     }
//! }
//!
//! impl Policy for Scratch {
//!     fn manifest() -> Manifest {
//!         Manifest::new("scratch", "1.0.0", "Delete scratch ConfigMaps")
//!             .namespace(NamespaceUse::Targets)
//!             .grant(Grant::on([CONFIG_MAPS]).read().delete())
//!     }
//!
//!     fn evaluate(&self, run: &Run) -> Result<Answer> {
//!         for map in run.list::<Nothing>(CONFIG_MAPS.in_namespace(run.namespace()))? {
//!             if map.name.starts_with(&self.prefix) {
//!                 run.propose(Step::delete(&map, format!("its name starts with {}", self.prefix)));
//!             }
//!         }
//!         Ok(Answer::Done)
//!     }
//! }
//!
//! export!(Scratch);
//!
//! let plan = kubectl_cleanup_sdk::testing::Scenario::new()
//!     .object(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "scratch-1"}}))
//!     .evaluate::<Scratch>();
//! assert_eq!(plan.summary(), ["delete ConfigMap/scratch-1"]);
//! ```

// Lets the macros name this crate from inside it too.
extern crate self as kubectl_cleanup_sdk;

mod discovery;
mod fields;
mod go_json;
#[cfg(target_arch = "wasm32")]
mod guest;
mod host;
mod installs;
mod manifest;
mod marks;
mod object;
mod owners;
mod parameter;
mod print;
mod query;
mod run;
mod selector;
mod step;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod workload;

pub use discovery::{Discovery, ServedType, UnavailableGroup};
pub use fields::{Fields, Nothing, WholeJson};
pub use go_json::from_go_json;
pub use installs::LiveInstalls;
pub use manifest::{Grant, Manifest, NamespaceUse};
pub use marks::Manager;
pub use object::{Condition, Listing, Metadata, Object, OwnerReference};
pub use owners::Owners;
pub use parameter::{Parameter, ParameterType, Parameters};
pub use query::{Cluster, Query, Type};
pub use run::Run;
pub use selector::{LabelRequirement, LabelSelector};
pub use step::{Outcome, Propagation, Step, StepId};
pub use workload::Workload;
pub use {anyhow, jiff, serde, serde_json};

/// Everything that a typical policy needs.
pub mod prelude {
    pub use crate::{
        Answer, Cluster, Condition, Grant, LabelSelector, Manifest, Metadata, NamespaceUse,
        Nothing, Object, Outcome, OwnerReference, Policy, Propagation, Query, Run, Step, StepId,
        Type, export, fields, parameters,
    };
    pub use anyhow::{Context, Result, anyhow, bail, ensure};
    pub use jiff::Timestamp;
    pub use serde_json::{Value, json};
    pub use std::time::Duration;
}

/// A rule for what to clean up. The implementing type holds the arguments of the run.
pub trait Policy: Parameters {
    /// The policy's name, help and grants. Its parameters come from [`parameters!`].
    fn manifest() -> Manifest;

    /// Looks at the world and says what is left to do. After an error, none of the steps run.
    fn evaluate(&self, run: &Run) -> anyhow::Result<Answer>;
}

/// How an evaluation ends, short of an error.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// The proposed steps are all that there is to do.
    Done,
    /// Evaluate again when what was read changes. The text says what the policy waits for.
    Waiting(String),
}

/// The whole manifest of a policy, as the host receives it.
pub fn describe<P: Policy>() -> serde_json::Value {
    serde_json::json!(P::manifest().with_parameters(P::declare()))
}

/// Makes a [`Policy`] the one that this crate's component provides.
#[macro_export]
macro_rules! export {
    ($policy:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            type Exported = $crate::private::Exported<$policy>;
            $crate::private::bindings::export_guest!(Exported with_types_in $crate::private::bindings);
        };
    };
}

/// What the macros expand to.
#[doc(hidden)]
pub mod private {
    #[cfg(target_arch = "wasm32")]
    pub use crate::guest::{Exported, bindings};
    pub use crate::parameter::argument;
    pub use crate::print::log;
}
