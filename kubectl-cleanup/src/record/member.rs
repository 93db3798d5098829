//! Which policy and which cluster of a run something belongs to.

use serde::{Deserialize, Serialize};

/// Both are absent in a run of one policy on one cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Member {
    /// Under `--contexts`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// For a run file: the entry's `name`, or else its policy's, with `#2` for the second such entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
}

impl Member {
    pub const NONE: &'static Self = &Self { context: None, policy: None };

    /// `[finished on prod] `, to begin a line with.
    pub fn prefix(&self) -> String {
        match (&self.policy, &self.context) {
            (Some(policy), Some(context)) => format!("[{policy} on {context}] "),
            (Some(one), None) | (None, Some(one)) => format!("[{one}] "),
            (None, None) => String::new(),
        }
    }
}
