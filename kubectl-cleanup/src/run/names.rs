//! `--include`, `--exclude` and their like, from the words that were typed to the guard's lists.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use globset::Glob;
use parking_lot::RwLock;

use super::ClusterAccess;
use crate::files::lists;
use crate::model::{Cluster, Discovery, Globs, MAIN, NameFilter, Objects};
use crate::policy::{Answer, Policy, Request, Session};
use crate::record::FilterRecord;
use crate::rule::Narrowing;
use crate::support::failure::Failure;

/// The lists of a run, which are read again for each evaluation if they are in files.
pub struct Lists {
    given: FilterRecord,
    types: Discovery,
    pub names: Arc<RwLock<NameFilter>>,
}

struct Rereading(Arc<Lists>, Arc<dyn Policy>);

pub fn glob(text: &str) -> Result<Glob> {
    ensure!(!text.trim().is_empty(), "it is empty");
    Ok(Glob::new(text.trim())?)
}

pub fn namespace_glob(text: &str) -> Result<Glob> {
    let is_one = !text.trim().contains(char::is_whitespace);
    ensure!(is_one, "no namespace has a space in its name; put commas between several");
    glob(text)
}

pub fn object(text: &str) -> Result<(&str, Glob)> {
    let parts = text
        .trim()
        .split_once('/')
        .filter(|(type_name, name)| !type_name.is_empty() && !name.contains('/'));
    let (type_name, name) = parts
        .with_context(|| format!("expected TYPE/NAME, such as configmap/settings, not `{text}`"))?;
    Ok((type_name, glob(name)?))
}

impl Lists {
    pub async fn new(given: &FilterRecord, access: &ClusterAccess) -> Result<Arc<Self>> {
        let mut types = Discovery::default();
        for role in
            access.all_roles().filter(|_| !given.include.is_empty() || !given.exclude.is_empty())
        {
            match access.source.discover(&Cluster::role(role)).await {
                Ok(discovery) => types.types.extend(discovery.types),
                Err(error) if role == MAIN => bail!(error.failure),
                // That cluster's own part will fail.
                Err(_) => {}
            }
        }
        types.types.extend(Discovery::well_known().types);
        let lists = Self { given: given.clone(), types, names: Arc::default() };
        lists.read()?;
        Ok(Arc::new(lists))
    }

    /// The `@FILE` items.
    pub fn files(&self) -> Vec<String> {
        let FilterRecord { include, include_namespace, exclude, exclude_namespace, .. } =
            &self.given;
        let items = [include, include_namespace, exclude, exclude_namespace].into_iter().flatten();
        items.filter(|item| lists::file_of(item).is_some()).cloned().collect()
    }

    /// The policy, made to read the files again first.
    pub fn before(self: Arc<Self>, policy: Arc<dyn Policy>) -> Arc<dyn Policy> {
        if self.files().is_empty() { policy } else { Arc::new(Rereading(self, policy)) }
    }

    fn read(&self) -> Result<()> {
        let FilterRecord { include, include_namespace, exclude, exclude_namespace, .. } =
            &self.given;
        let globs = |items| {
            Globs::new(expand(items)?.iter().map(|it| glob(it)).collect::<Result<Vec<_>>>()?)
        };
        // A name that several types share spares them all, but picks only the one that kubectl would.
        let included = (!include.is_empty()).then(|| self.objects("include", include, 1));
        *self.names.write() = NameFilter {
            included: included.transpose()?,
            included_namespaces: (!include_namespace.is_empty())
                .then(|| globs(include_namespace))
                .transpose()?,
            excluded: self.objects("exclude", exclude, usize::MAX)?,
            excluded_namespaces: globs(exclude_namespace)?,
        };
        Ok(())
    }

    /// A mistyped type would match nothing, so each must be one that some cluster has.
    fn objects(&self, flag: &str, items: &[String], most_types: usize) -> Result<Objects> {
        let (items, mut by_name) = (expand(items)?, BTreeMap::<_, Vec<_>>::new());
        for text in &items {
            let (type_name, name) = object(text)?;
            by_name.entry(type_name).or_default().push(name);
        }
        let mut by_resource = BTreeMap::<_, Vec<_>>::new();
        for (type_name, names) in by_name {
            let mut types = self.types.called(type_name).take(most_types).peekable();
            if types.peek().is_none() {
                let message =
                    format!("`--{flag} {type_name}/{}`: no type is called `{type_name}`", names[0]);
                bail!(
                    Failure::new(message).hint("`kubectl api-resources` lists the types").usage()
                );
            }
            for served in types {
                by_resource
                    .entry(served.api_type.to_string())
                    .or_default()
                    .extend_from_slice(&names);
            }
        }
        by_resource
            .into_iter()
            .map(|(resource, names)| Ok((resource, Globs::new(names)?)))
            .collect()
    }
}

fn expand(items: &[String]) -> Result<Vec<String>> {
    Ok(items.iter().map(|item| lists::expand(item)).collect::<Result<Vec<_>>>()?.concat())
}

impl Narrowing for Lists {
    fn objects(&self) -> Option<Vec<(String, String)>> {
        let names = self.names.read();
        let objects = names.included.as_ref()?.iter().flat_map(|(resource, globs)| {
            globs.written.iter().map(|name| (resource.clone(), name.clone()))
        });
        Some(objects.collect())
    }

    fn namespaces(&self) -> Option<Vec<String>> {
        Some(self.names.read().included_namespaces.as_ref()?.written.clone())
    }
}

#[async_trait]
impl Policy for Rereading {
    async fn evaluate(
        &self,
        request: &Request,
        session: Session,
    ) -> (Session, Result<Answer, Failure>) {
        match self.0.read() {
            Ok(()) => self.1.evaluate(request, session).await,
            Err(error) => (session, Err(error.into())),
        }
    }
}
