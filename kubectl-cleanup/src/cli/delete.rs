//! `kubectl cleanup delete`, with kubectl's flags.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use clap::{Arg, ArgAction, ValueEnum};
use kube::core::SelectorExt;
use serde_json::{Value, json};

use super::flags::RunFlags;
use super::{names, run};
use crate::delete::{self, Selection, files, grammar};
use crate::model::parse_selector;
use crate::policy::Arguments;
use crate::report::terminal;
use crate::run::{PolicyRequest, check_filters};
use crate::support::failure::Failure;

const FILENAME: &str = "Delete the objects that a file, a folder, a glob, a URL or `-` names. \
    To other commands, -f gives objects to judge instead of a cluster";
const FORCED: &str = "immediate deletion does not wait for confirmation that the running resource \
    has been terminated, and it may continue to run on the cluster indefinitely";

/// Put `cleanup` before `delete` in a kubectl command line, and it picks the same objects.
///
///   kubectl cleanup delete deployment web
///   kubectl cleanup delete pods,jobs -l team=web -n ci
///   kubectl cleanup delete -f install.yaml
#[derive(clap::Args)]
#[group(skip)]
#[command(verbatim_doc_comment, next_help_heading = "Arguments")]
#[command(mut_arg("filename", |flag| flag.help(FILENAME).value_name("PATH").value_delimiter(',').help_heading("Arguments")))]
#[command(mut_arg("assume_empty", |flag| flag.hide(true)), mut_arg("bind", |flag| flag.hide(true)))]
#[command(mut_args(with_optional_value))]
pub struct Args {
    /// TYPE[,TYPE...] [NAME...], or TYPE/NAME...
    #[arg(value_name = "TYPE | NAME")]
    words: Vec<String>,
    /// Every object of the types
    #[arg(long)]
    all: bool,
    /// Only objects whose fields match, as in status.phase=Failed
    #[arg(long, value_name = "SELECTOR", conflicts_with_all = ["filename", "kustomize"])]
    field_selector: Option<String>,
    /// Delete the objects that `kubectl kustomize` makes of this folder
    #[arg(long, short, value_name = "DIR", conflicts_with_all = ["filename", "recursive"])]
    kustomize: Option<String>,
    /// Read the folders below those of -f too
    #[arg(long, short = 'R')]
    recursive: bool,
    /// What becomes of dependents
    #[arg(long, value_name = "HOW", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "background", default_missing_value = "background")]
    cascade: Cascade,
    /// The seconds that a Pod gets to stop
    #[arg(long, value_name = "SECONDS", default_value = "-1", allow_negative_numbers = true)]
    #[arg(hide_default_value = true)]
    grace_period: i64,
    /// The same as --grace-period=1
    #[arg(long)]
    now: bool,
    /// Remove a Pod at once, though it may still run; this lifts no protection
    #[arg(long)]
    force: bool,
    /// An object that does not exist is no error
    #[arg(long)]
    ignore_not_found: bool,
    /// Ask first, which is the default
    #[arg(long, short, conflicts_with = "yes", hide_short_help = true)]
    interactive: bool,
    #[arg(long, hide = true)]
    raw: Option<String>,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Cascade {
    #[value(alias = "true")]
    Background,
    Foreground,
    #[value(alias = "false")]
    Orphan,
}

/// kubectl also takes `--flag=true` and `--flag=false`.
fn with_optional_value(flag: Arg) -> Arg {
    let switches = ["all", "all_namespaces", "force", "ignore_not_found", "now", "recursive"];
    if !switches.contains(&flag.get_id().as_str()) {
        return flag;
    }
    let flag = flag.action(ArgAction::Set).num_args(0..=1).require_equals(true).value_name("BOOL");
    flag.default_value("false")
        .default_missing_value("true")
        .hide_default_value(true)
        .hide_possible_values(true)
}

pub async fn run(mut args: Args) -> Result<u8> {
    let policy = names::built_in(delete::NAME).expect("it is built in");
    let selection = selection(&mut args).await?;
    if selection.targets.is_empty() {
        terminal::inform("nothing to do; no object of the files is selected");
        return Ok(0);
    }
    let given: BTreeMap<_, Value> = serde_json::from_value(json!(selection))?;
    let given = given.into_iter().filter(|(_, value)| *value != false).collect();
    let (arguments, flags) = (Arguments::new(&policy.manifest, given)?, &args.flags);
    let filters = check_filters(flags.filters.clone())?;
    let request = PolicyRequest::new(policy, arguments, flags.scope.chosen(), filters);
    run::start(request.policy.record(), &[request], flags).await
}

async fn selection(args: &mut Args) -> Result<Selection> {
    if args.raw.is_some() {
        let failure = Failure::new("`--raw` is refused, since no plan can be made of a URL");
        bail!(failure.hint("name the object as TYPE/NAME"));
    }
    let field_selector = args.field_selector.take().filter(|it| !it.is_empty());
    args.flags.filters.selector.take_if(|it| it.is_empty());
    let has_selector = args.flags.filters.selector.is_some() || field_selector.is_some();
    ensure!(!args.all || !has_selector, "cannot set --all and a selector at the same time");
    let grace_period = grammar::grace_period(args.grace_period, args.now, args.force)?;
    let from_files = args.kustomize.is_some() || !args.flags.files.filename.is_empty();
    let targets = match from_files {
        true => named_in_files(args).await?,
        false => grammar::targets(&args.words, args.all || has_selector)?,
    };
    if args.force {
        terminal::warn(FORCED);
    }
    let cascade = args.cascade.to_possible_value().map(|it| it.get_name().to_owned());
    let ignore_not_found = args.ignore_not_found || args.all || has_selector;
    Ok(Selection {
        targets,
        all: args.all,
        field_selector,
        cascade,
        grace_period,
        ignore_not_found,
        from_files,
    })
}

/// As in kubectl, `-l` looks at the labels in the files, and `-A` means nothing.
async fn named_in_files(args: &mut Args) -> Result<Vec<String>> {
    ensure!(
        args.words.is_empty(),
        "when paths, URLs, or stdin is provided as input, you may not specify resource arguments as well"
    );
    let mut objects =
        args.kustomize.as_deref().map(files::kustomize).transpose()?.unwrap_or_default();
    for source in std::mem::take(&mut args.flags.files.filename) {
        objects.extend(files::read(&source, args.recursive).await?);
    }
    ensure!(!objects.is_empty(), "the files hold no objects; did the command that made them fail?");
    let mut homes = objects.iter().filter_map(|it| it["metadata"]["namespace"].as_str());
    if let Some(given) = &args.flags.scope.namespace
        && let Some(own) = homes.find(|it| it != given && !it.is_empty())
    {
        bail!(
            "the namespace from the provided object \"{own}\" does not match the namespace \"{given}\""
        );
    }
    args.flags.scope.all_namespaces = false;
    let selector = args.flags.filters.selector.take().as_deref().map(parse_selector).transpose()?;
    let mut targets = Vec::new();
    for object in &objects {
        match &selector {
            Some(selector) if !selector.matches(&files::labels(object)?) => {}
            _ => targets.push(files::target(object)?),
        }
    }
    Ok(targets)
}
