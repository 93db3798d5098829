//! Fetches objects whole for the backup, since the view holds only some of their fields.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::try_join_all;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use serde_json::value::RawValue;

use super::SaveError;
use crate::model::source::Source;
use crate::model::{Key, key};
use crate::model::{Metadata, Query, Target, metadata_of};
use crate::support::failure::Failure;

/// Up to this many targets of one list are fetched by name, and more with the list.
const FEW: usize = 16;

type Pages = BoxStream<'static, Result<Vec<Box<RawValue>>, Failure>>;
pub type Contents<'a> = HashMap<Key<'a>, Arc<RawValue>>;
/// A step's number, and its target at the version that was judged.
pub type Original = (usize, Result<Box<RawValue>, SaveError>);

/// Looks for the targets that came from one list.
pub struct Search {
    pages: Pages,
    /// By UID: the number of each step that is about it, and the version that the step judged.
    wanted: HashMap<Box<str>, Vec<(usize, Box<str>)>>,
}

impl Search {
    pub fn start(source: &dyn Source, list: &Query, targets: &[(usize, &Target)]) -> Self {
        let pages = pages_with(source, list, &Vec::from_iter(targets.iter().map(|(_, it)| *it)));
        let mut wanted = HashMap::<_, Vec<_>>::new();
        for (number, Target { object, .. }) in targets {
            wanted.entry(object.uid.clone()).or_default().push((*number, object.version.clone()));
        }
        Self { pages, wanted }
    }

    pub fn is_over(&self) -> bool {
        self.wanted.is_empty()
    }

    /// The targets on the next page or, where the list ends or fails, all that are left.
    pub async fn advance(&mut self) -> Vec<Original> {
        let mut originals = Vec::new();
        if let Err(end) = self.read_page(&mut originals).await {
            let left = self.wanted.drain().flat_map(|(_, steps)| steps);
            originals.extend(left.map(|(number, _)| (number, Err(end.clone()))));
        }
        originals
    }

    async fn read_page(&mut self, originals: &mut Vec<Original>) -> Result<(), SaveError> {
        let page = self.pages.try_next().await.map_err(SaveError::unread)?;
        for json in page.ok_or(SaveError::Changed)? {
            let Metadata { uid, resource_version, .. } =
                metadata_of(&json).map_err(SaveError::unread)?;
            for (number, judged) in self.wanted.remove(&*uid).unwrap_or_default() {
                let original = (*judged == *resource_version).then(|| json.clone());
                originals.push((number, original.ok_or(SaveError::Changed)));
            }
        }
        Ok(())
    }
}

/// These objects whole, by UID, but for those that have gone meanwhile.
pub async fn contents<'a>(
    source: &dyn Source,
    targets: &'a [Target],
) -> Result<Contents<'a>, SaveError> {
    let mut by_list = HashMap::<_, HashMap<_, _>>::new();
    for target in targets {
        by_list.entry(&target.origin.query).or_default().insert(&*target.object.uid, target);
    }
    let lists = by_list.into_iter().map(async |(list, wanted)| {
        let mut pages = pages_with(source, list, &Vec::from_iter(wanted.values().copied()));
        let mut found = Vec::new();
        while found.len() < wanted.len()
            && let Some(page) = pages.try_next().await?
        {
            for json in page {
                found.extend(
                    wanted
                        .get(&*metadata_of::<Metadata>(&json)?.uid)
                        .map(|it| (key(it), json.into())),
                );
            }
        }
        Ok(found)
    });
    Ok(try_join_all(lists).await.map_err(SaveError::unread)?.into_iter().flatten().collect())
}

/// The least of a list that holds these targets.
fn pages_with(source: &dyn Source, list: &Query, targets: &[&Target]) -> Pages {
    let place_of = |target: &Target| list.clone().in_namespace(target.namespace());
    if targets.len() <= FEW {
        let by_name = targets
            .iter()
            .map(|it| fetch(source, place_of(it).named(&it.object.name)).try_concat());
        stream::once(try_join_all(by_name).map_ok(|found| found.concat())).boxed()
    } else if targets.iter().all(|it| it.namespace() == targets[0].namespace()) {
        fetch(source, place_of(targets[0]))
    } else {
        fetch(source, list.clone())
    }
}

fn fetch(source: &dyn Source, query: Query) -> Pages {
    source.list(&query.whole()).map_ok(|page| page.items).map_err(|error| error.failure).boxed()
}
