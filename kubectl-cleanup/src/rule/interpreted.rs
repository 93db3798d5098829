//! A rule made ready for one cluster: the interpreter, and the program that it is given.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use kube::core::Selector;
use serde_json::{Map, Value, json};

use super::Rule;
use super::program::Compiler;
use super::resolve::{Reach, Scope};
use super::schema::Schemas;
use super::selection::Names;
use crate::model::Cluster;
use crate::model::source::{Cause, Source};
use crate::policy::manifest::ParameterKind;
use crate::policy::{Answer, Policy, Request, Session};
use crate::support::failure::Failure;

/// A rule whose fields are known to exist, as far as the source can tell.
pub struct Checked {
    rule: Arc<Rule>,
    pub reach: Reach,
    program: Value,
    warnings: Vec<String>,
}

struct Interpreted {
    checked: Checked,
    interpreter: Arc<dyn Policy>,
}

impl Checked {
    /// `selector` is the user's `-l`.
    pub async fn new(
        rule: Arc<Rule>,
        scope: Scope<'_>,
        selector: &Selector,
        source: &dyn Source,
    ) -> Result<Self> {
        let mut types = source.discover(&Cluster::default()).await.map_err(|it| it.failure)?;
        // A test case may have no object of a type, and so not know it.
        types.partial |= !source.is_live();
        let reach = rule.resolve(&types, scope)?;
        let mut warnings = reach.warnings.clone();
        let schemas = schemas(&rule, &reach, source, &mut warnings).await?;
        let compiler = Compiler { rule: &rule, reach: &reach, selector, schemas: &schemas };
        warnings.extend(compiler.verify()?);
        let program = compiler.program()?;
        Ok(Self { rule, reach, program, warnings })
    }

    async fn names(&self, request: &Request, session: &mut Session) -> Result<Vec<Names>> {
        let mut names = Names::of_run(&self.rule, &self.reach, &request.arguments, &request.names)?;
        let (mut lists, mut objects) = (Vec::new(), Vec::new());
        let targets =
            self.program["targets"].as_array().filter(|_| names.iter().any(Names::has_globs));
        for target in targets.into_iter().flatten() {
            lists.push(session.open_json(&target["query"].to_string())?);
        }
        for list in lists {
            // The interpreter reads the same lists, and meets any failure itself.
            while let Ok(Some(handles)) = session.next_page(list).await? {
                objects.extend(handles.filter_map(|it| session.object(it).ok().cloned()));
            }
        }
        names.iter_mut().for_each(|it| it.spell_out(&objects));
        Ok(names)
    }

    pub fn run_by(self, interpreter: Arc<dyn Policy>) -> Arc<dyn Policy> {
        Arc::new(Interpreted { checked: self, interpreter })
    }
}

/// Those of the types whose fields the user has named. A server that publishes none is a reason
/// to warn; one that fails to answer is a reason to stop.
async fn schemas(
    rule: &Rule,
    reach: &Reach,
    source: &dyn Source,
    warnings: &mut Vec<String>,
) -> Result<BTreeMap<String, Schemas>> {
    let written = rule.uses.mentions.iter().filter(|it| it.origin.is_some() && source.is_live());
    let roots: BTreeSet<_> = written.map(|mention| mention.path.root).collect();
    let types: Vec<_> = roots.into_iter().flat_map(|root| reach.types_at(root)).collect();
    // An optional type that the cluster lacks has no kind, and no fields to check.
    let types: Vec<_> = types.into_iter().filter(|it| !it.kind.is_empty()).collect();
    let versions: BTreeSet<_> = types.iter().map(|it| &it.api_type.api_version).collect();
    let fetches = versions.into_iter().map(|version| async move {
        match source.schemas(&Cluster::default(), version).await {
            Ok(json) => Ok(serde_json::from_slice(&json).ok().map(|it| (version.clone(), it))),
            Err(error) if matches!(error.cause, Cause::Forbidden | Cause::NotServed) => Ok(None),
            Err(error) => Err(error.failure.during("cannot check the rule's fields")),
        }
    });
    let schemas: BTreeMap<String, Schemas> =
        futures::future::try_join_all(fetches).await?.into_iter().flatten().collect();
    let lacking = types.iter().filter(|served| {
        schemas.get(&served.api_type.api_version).is_none_or(|it| it.of(served).is_none())
    });
    let lacking: BTreeSet<_> = lacking.map(|served| served.api_type.to_string()).collect();
    if !lacking.is_empty() {
        let lacking = Vec::from_iter(lacking).join(", ");
        warnings
            .push(format!("the server gives no schema of {lacking} to check the fields against"));
    }
    Ok(schemas)
}

#[async_trait]
impl Policy for Interpreted {
    async fn evaluate(
        &self,
        request: &Request,
        mut session: Session,
    ) -> (Session, Result<Answer, Failure>) {
        let Checked { rule, program, warnings, .. } = &self.checked;
        let names = match self.checked.names(request, &mut session).await {
            Ok(names) => names,
            Err(error) => return (session, Err(error.into())),
        };
        let params = rule.parts.parameters.iter().filter_map(|parameter| {
            let unset = (parameter.kind == ParameterKind::Bool).then_some(Value::Bool(false));
            Some((
                parameter.name.clone(),
                request.arguments.get(&parameter.flag).cloned().or(unset)?,
            ))
        });
        let arguments = [
            ("program", program.clone()),
            ("names", json!(names)),
            ("params", params.collect::<Map<_, _>>().into()),
            ("untouched", (!request.has_planned).into()),
        ];
        let arguments = arguments.map(|(name, value)| (name.to_owned(), value)).into();
        session.said().notes.extend_from_slice(&rule.parts.notes);
        session.said().warnings.extend_from_slice(warnings);
        self.interpreter.evaluate(&Request { arguments, ..request.clone() }, session).await
    }
}
