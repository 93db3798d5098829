//! Which cluster a journal belongs to. An address says little: a port-forward or a Pod's own
//! address is alike on every cluster, and a cluster may move.

use crate::model::source::{Cause, ReadError, Source};
use crate::model::{ApiType, Cluster, MAIN, Metadata, Query};
use crate::record::Endpoint;
use crate::support::failure::Failure;

/// The UID of `kube-system`, which lasts as long as its cluster. `None` if it may not be read.
pub async fn cluster_id(source: &dyn Source, role: &str) -> Result<Option<String>, ReadError> {
    let namespaces = Query::new(&Cluster::role(role), &ApiType::new("v1", ApiType::NAMESPACES));
    match Metadata::listed(source, namespaces.named("kube-system")).await {
        Ok(mut found) => Ok(found.pop().map(|it| it.uid)),
        Err(error) if matches!(error.cause, Cause::Forbidden | Cause::NotServed) => Ok(None),
        Err(error) => Err(error),
    }
}

/// What the user has said of the cluster that a restore is to write to.
#[derive(Clone, Copy, Default)]
pub struct Choice {
    /// A flag names it, so a new address is no accident.
    pub is_named: bool,
    pub is_rebuilt: bool,
}

pub fn check_same(recorded: &Endpoint, now: &Endpoint, choice: Choice) -> Result<(), Failure> {
    let flag = match now.role.as_str() {
        MAIN => "--context".to_owned(),
        role => format!("--bind {role}=CONTEXT"),
    };
    let is_same = recorded.id.as_ref().zip(now.id.as_ref()).map(|(then, now)| then == now);
    if is_same == Some(false) && !choice.is_rebuilt {
        let why = format!(
            "it was recorded for another cluster than the one at {}: kube-system has another UID",
            now.server
        );
        return Err(Failure::new(why).hint(format!(
            "choose the right cluster with `{flag}`; `--rebuilt-cluster` restores into this one all the same"
        )));
    }
    let may_have_moved = choice.is_named && (is_same == Some(true) || choice.is_rebuilt);
    if recorded.server != now.server && !may_have_moved {
        let why = format!(
            "it was recorded for the server {}, and this is {}",
            recorded.server, now.server
        );
        return Err(Failure::new(why).hint(format!("choose that cluster with `{flag}`")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_is_known_by_its_id_and_else_by_its_address() {
        let endpoint = |text: &str| {
            let (server, id) =
                text.split_once('#').map_or((text, None), |(at, id)| (at, Some(id.into())));
            Endpoint { server: server.into(), id, ..Endpoint::default() }
        };
        let cases = [
            ("a#1", "a#1", false, false, true),
            ("a#1", "a#2", true, false, false),
            ("a#1", "a#2", false, true, true),
            ("a#1", "b#1", false, false, false),
            ("a#1", "b#1", true, false, true),
            ("a#1", "b#2", false, true, false),
            ("a#1", "b#2", true, true, true),
            ("a#1", "a", false, false, true),
            ("a", "a#2", false, false, true),
            ("a", "b#1", true, false, false),
        ];
        for (then, now, is_named, is_rebuilt, expected) in cases {
            let checked =
                check_same(&endpoint(then), &endpoint(now), Choice { is_named, is_rebuilt });
            assert_eq!(checked.is_ok(), expected, "{then} {now} {is_named} {is_rebuilt}");
        }
    }
}
