//! What `--notice` writes on an object. There is no other record of a notice.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Object;
use crate::support::date;

/// The date, for the object's owner to read or to put off.
const DELETE_AFTER: &str = "kubectl-cleanup/delete-after";
/// Who gave notice to which object, and when.
const GIVEN: &str = "kubectl-cleanup/notice";

/// The notices that one object has been given.
#[derive(Debug, Serialize, Deserialize)]
pub struct Notices {
    uid: Box<str>,
    #[serde(rename = "policies")]
    pub by_policy: BTreeMap<String, Given>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Given {
    pub at: Timestamp,
    pub until: Timestamp,
    /// Tells apart the command lines that use one policy.
    pub author: String,
}

impl Notices {
    pub const ANNOTATIONS: [&str; 2] = [DELETE_AFTER, GIVEN];

    /// What was copied from another object, or cannot be read, is no notice.
    pub fn on(object: &Object) -> Option<Self> {
        let shown = date::end_of(object.annotations.get(DELETE_AFTER)?)?;
        let mut notices: Self = serde_json::from_str(object.annotations.get(GIVEN)?).ok()?;
        notices.by_policy.retain(|_, given| Some(given.at) >= object.created);
        notices.by_policy.values_mut().for_each(|given| given.until = given.until.max(shown));
        (notices.uid == object.uid).then_some(notices)
    }

    pub fn none_on(object: &Object) -> Self {
        Self { uid: object.uid.clone(), by_policy: BTreeMap::new() }
    }

    /// The merge patch that leaves just these on the object. It shows the next date to come.
    pub fn patch(&self, now: Timestamp) -> Value {
        let dates = || self.by_policy.values().map(|given| given.until);
        let shown = dates().filter(|date| *date > now).min().or(dates().max());
        let given = shown.map(|_| json!(self).to_string());
        json!({"metadata": {"annotations": {DELETE_AFTER: shown, GIVEN: given}}})
    }
}
