//! Compiles each component once, however many policies and clusters use it. All rules use one.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use tokio::sync::OnceCell;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::{Form, Home, LoadedPolicy};
use crate::policy::wasm::Sandbox;

static COMPILED: Mutex<BTreeMap<String, Arc<OnceCell<Arc<Sandbox>>>>> = Mutex::new(BTreeMap::new());

impl LoadedPolicy {
    pub async fn sandbox(&self) -> Result<Arc<Sandbox>> {
        let key = match (self.form, &self.home) {
            (Form::Rule | Form::Where | Form::Delete, _) => "the interpreter".to_owned(),
            (Form::Component, Home::BuiltIn(_)) => self.manifest.name.clone(),
            (Form::Component, _) => self.digest(),
        };
        let sandbox = compile(key, || self.component()).await;
        sandbox.with_context(|| format!("cannot load the policy {}", self.manifest.name))
    }
}

pub(super) async fn compile(
    key: String,
    component: impl FnOnce() -> Result<Cow<'static, [u8]>>,
) -> Result<Arc<Sandbox>> {
    let once = COMPILED.lock().entry(key).or_default().clone();
    once.get_or_try_init(|| async { Sandbox::load(component()?).await.map(Arc::new) })
        .await
        .cloned()
}
