//! `--include`, `--exclude` and their like, from the words that were typed to a filter.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use crate::files::lists;
use crate::model::source::Source;
use crate::model::{Cluster, Discovery, Globs, MAIN, NameFilter, Objects};
use crate::record::FilterRecord;
use crate::support::failure::Failure;

/// The lists as they were typed. Their files are read again for each evaluation.
#[derive(Default)]
pub struct NameLists {
    given: FilterRecord,
    types: Discovery,
}

impl NameLists {
    /// Reads them once, to refuse a mistake before anything is judged.
    pub async fn new(given: &FilterRecord, source: &dyn Source, roles: &[String]) -> Result<Self> {
        let mut types = Discovery::default();
        let roles = std::iter::once(MAIN).chain(roles.iter().map(String::as_str));
        for role in roles.filter(|_| !given.include.is_empty() || !given.exclude.is_empty()) {
            match source.discover(&Cluster::role(role)).await {
                Ok(discovery) => types.types.extend(discovery.types),
                Err(error) if role == MAIN => bail!(error.failure),
                // That cluster's own part will fail.
                Err(_) => {}
            }
        }
        types.types.extend(Discovery::well_known().types);
        let lists = Self { given: given.clone(), types };
        lists.read().map(|_| lists)
    }

    pub fn items(&self) -> impl Iterator<Item = &str> {
        self.given.name_lists().into_iter().flat_map(|(_, items)| items).map(String::as_str)
    }

    pub fn read(&self) -> Result<NameFilter> {
        let FilterRecord { include, include_namespace, exclude, exclude_namespace, .. } =
            &self.given;
        let globs = |items: &[String]| {
            Globs::new(
                expand(items)?.iter().map(|it| Globs::parse(it)).collect::<Result<Vec<_>>>()?,
            )
        };
        // A name that several types share spares them all, but picks only the one that kubectl would.
        let included = (!include.is_empty()).then(|| self.objects("include", include, 1));
        let included_namespaces = (!include_namespace.is_empty()).then(|| globs(include_namespace));
        Ok(NameFilter {
            included: included.transpose()?,
            included_namespaces: included_namespaces.transpose()?,
            excluded: self.objects("exclude", exclude, usize::MAX)?,
            excluded_namespaces: globs(exclude_namespace)?,
        })
    }

    /// A mistyped type would match nothing, so each must be one that some cluster has.
    fn objects(&self, flag: &str, items: &[String], most_types: usize) -> Result<Objects> {
        let (items, mut by_name) = (expand(items)?, BTreeMap::<_, Vec<_>>::new());
        for text in &items {
            let (type_name, name) = Globs::parse_object(text)?;
            by_name.entry(type_name).or_default().push(name);
        }
        let mut by_resource = BTreeMap::<_, Vec<_>>::new();
        for (type_name, names) in by_name {
            let types: Vec<_> = self.types.called(type_name).take(most_types).collect();
            if types.is_empty() {
                let message =
                    format!("`--{flag} {type_name}/{}`: no type is called `{type_name}`", names[0]);
                bail!(
                    Failure::new(message).hint("`kubectl api-resources` lists the types").usage()
                );
            }
            for resource in types.into_iter().map(|served| served.api_type.to_string()) {
                by_resource.entry(resource).or_default().extend_from_slice(&names);
            }
        }
        by_resource.into_iter().map(|(of, names)| Ok((of, Globs::new(names)?))).collect()
    }
}

fn expand(items: &[String]) -> Result<Vec<String>> {
    Ok(items.iter().map(|item| lists::expand(item)).collect::<Result<Vec<_>>>()?.concat())
}
