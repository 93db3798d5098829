//! Which run of a group something belongs to.

use serde::{Deserialize, Serialize};

/// Both are absent outside a group.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Member {
    /// Under `--contexts`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// For a run file: the policy's name, or `NAME#2` for its second entry there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
}

impl Member {
    pub const NONE: &'static Self = &Self { context: None, policy: None };

    /// The context and the policy.
    pub fn columns(&self) -> [String; 2] {
        [&self.context, &self.policy].map(|it| it.clone().unwrap_or_default())
    }

    /// `[finished on prod] `, to begin a line with.
    pub fn prefix(&self) -> String {
        match (&self.policy, &self.context) {
            (Some(policy), Some(context)) => format!("[{policy} on {context}] "),
            (Some(one), None) | (None, Some(one)) => format!("[{one}] "),
            (None, None) => String::new(),
        }
    }
}
