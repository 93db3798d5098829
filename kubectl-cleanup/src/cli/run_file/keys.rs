//! Which flags may be keys of a run file, where, and how a key becomes words of a command line.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use clap::{Arg, ArgAction, Args, Command};

use super::syntax::Setting;
use crate::cli::flags::{
    ActionFlags, ClusterFlags, ContextsFlag, FileFlags, FilterFlags, FormatFlag, RunFlags,
    ScopeFlags, WatchFlags,
};
use crate::files::lists;
use crate::support::failure::Failure;

/// Of the flags for acting and connecting, those that approve nothing and choose no cluster.
const HARMLESS: [&str; 7] =
    ["wait", "timeout", "concurrency", "qps", "request-timeout", "events", "webhook"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// For one policy, or as a default for each.
    Policy,
    /// Under `defaults` only.
    Run,
    /// Whoever starts the run decides it, and never the file.
    CommandLine,
}

fn flags_of<A: Args>() -> Vec<Arg> {
    A::augment_args(Command::new("")).get_arguments().cloned().collect()
}

pub fn host_flags() -> &'static [Arg] {
    static FLAGS: LazyLock<Vec<Arg>> = LazyLock::new(flags_of::<RunFlags>);
    &FLAGS
}

pub fn host_flag(key: &str) -> Option<&'static Arg> {
    host_flags().iter().find(|flag| flag.get_long() == Some(key))
}

/// It follows from the group that a flag is declared in.
pub fn reach(flag: &Arg) -> Reach {
    static OF_POLICY: LazyLock<Vec<Arg>> =
        LazyLock::new(|| [flags_of::<ScopeFlags>(), flags_of::<FilterFlags>()].concat());
    static OF_COMMAND_LINE: LazyLock<Vec<Arg>> = LazyLock::new(|| {
        [
            flags_of::<ActionFlags>(),
            flags_of::<WatchFlags>(),
            flags_of::<FormatFlag>(),
            flags_of::<FileFlags>(),
            flags_of::<ContextsFlag>(),
            flags_of::<ClusterFlags>(),
        ]
        .concat()
    });
    let is_in = |group: &[Arg]| group.iter().any(|it| it.get_id() == flag.get_id());
    if is_in(&OF_POLICY) {
        Reach::Policy
    } else if is_in(&OF_COMMAND_LINE) && !HARMLESS.contains(&flag.get_long().unwrap_or_default()) {
        Reach::CommandLine
    } else {
        Reach::Run
    }
}

/// Those for the whole run, checked, and those for each policy.
pub fn sort_defaults(all: Vec<Setting>, folder: &Path) -> Result<(Vec<Setting>, Vec<Setting>)> {
    let (mut run_wide, mut for_each) = (Vec::new(), Vec::new());
    for setting in all {
        match host_flag(&setting.key).map(|flag| (flag, reach(flag))) {
            Some((_, Reach::CommandLine)) => bail!(not_from_a_file(&setting)),
            Some((flag, Reach::Run)) => {
                let command = RunFlags::augment_args(Command::new("")).no_binary_name(true);
                let parsed = command.try_get_matches_from(words(&setting, flag, folder)?);
                parsed.map_err(|error| explain(error.into()).during(&setting.place))?;
                run_wide.push(setting);
            }
            Some((_, Reach::Policy)) | None => for_each.push(setting),
        }
    }
    Ok((run_wide, for_each))
}

pub fn not_from_a_file(setting: &Setting) -> Failure {
    let key = &setting.key;
    let hint = format!(
        "approval, clusters, credentials and output are for whoever starts the run: pass `--{key}`"
    );
    setting.failure(format!("`{key}` cannot come from a file")).hint(hint)
}

pub fn words(setting: &Setting, flag: &Arg, folder: &Path) -> Result<Vec<String>> {
    let (long, key) = (flag.get_long().unwrap_or_default(), &setting.key);
    let takes_several = matches!(flag.get_action(), ArgAction::Append);
    if setting.is_list && !takes_several {
        bail!(setting.failure(format!("`{key}` takes one value, not a list")));
    }
    if !flag.get_action().takes_values() {
        return match &*setting.values[0] {
            "true" => Ok(vec![format!("--{long}")]),
            "false" => Ok(Vec::new()),
            other => bail!(setting.failure(format!("`{key}` is `true` or `false`, not `{other}`"))),
        };
    }
    let beside_the_file = |item: &str| match lists::file_of(item.trim()) {
        Some(path) if takes_several => format!("@{}", folder.join(path).display()),
        _ => item.to_owned(),
    };
    let word = |value: &String| {
        format!("--{long}={}", Vec::from_iter(value.split(',').map(beside_the_file)).join(","))
    };
    Ok(setting.values.iter().map(word).collect())
}

/// Without the advice that clap gives about a command line.
pub fn explain(error: anyhow::Error) -> Failure {
    let error = match error.downcast::<clap::Error>() {
        Ok(error) => error.render().to_string(),
        Err(error) => return error.into(),
    };
    let cause = error.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    Failure::new(Vec::from_iter(cause.lines().map(str::trim)).join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file is reviewed for what it deletes. A new key must be one that it is safe to find there.
    #[test]
    fn nothing_that_approves_or_connects_is_a_key() {
        let forbidden = "yes dry-run watch no-backup backup-secrets backup-dir metrics-addr output \
            filename bind contexts context kubeconfig cluster user server token as as-group as-uid \
            certificate-authority client-certificate client-key insecure-skip-tls-verify \
            tls-server-name";
        for key in forbidden.split_whitespace() {
            assert!(reach(host_flag(key).unwrap()) == Reach::CommandLine, "{key}");
        }
        assert!(reach(host_flag("timeout").unwrap()) == Reach::Run);
    }
}
