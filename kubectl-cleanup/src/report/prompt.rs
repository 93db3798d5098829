//! Asks whether to carry out a plan, or the part of it that the user leaves in an editor.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::{editor, lines, plan, terminal};
use crate::gate::approval::{Question, Reply};
use crate::gate::guard::Guarded;
use crate::model::Outcome;
use crate::record::RunRecord;
use crate::support::failure::Failure;
use crate::undo::keys::Keys;

pub async fn ask(run: &RunRecord, keys: &Keys, Question { steps, needs_a_key }: Question) -> Reply {
    if let Some(file) = keys.file().ok().filter(|_| needs_a_key) {
        terminal::warn(format!(
            "the backup will hold Secrets, so a yes also makes the key {} to encrypt it; \
            `restore` needs that file",
            file.display()
        ));
    }
    if steps.iter().filter_map(|step| step.cascade()).any(|it| !it.volumes.is_empty()) {
        terminal::warn(
            "no backup holds the data on a disk; `--hold-disks 7d` would keep it for a week",
        );
    }
    let reply = approval(run, &steps).await;
    if matches!(reply, Reply::Yes { .. }) && !has_named_the_clusters(run, &steps).await {
        return Reply::No;
    }
    if needs_a_key
        && matches!(reply, Reply::Yes { .. })
        && let Err(error) = keys.ensure_own()
    {
        terminal::complain(&error.into());
        return Reply::No;
    }
    reply
}

async fn has_named_the_clusters(run: &RunRecord, steps: &[Arc<Guarded>]) -> bool {
    let only = run.clusters.first().map(|it| it.context.as_ref().unwrap_or(&it.server));
    let drastic = steps.iter().filter(|step| step.empties_a_cluster);
    let contexts: BTreeSet<_> =
        drastic.filter_map(|it| it.member().context.as_ref().or(only)).collect();
    for context in contexts {
        let question = format!("This is for the whole cluster. To go on, type {context}:");
        if terminal::ask_for_text(&question).await != *context {
            return false;
        }
    }
    true
}

async fn approval(run: &RunRecord, steps: &[Arc<Guarded>]) -> Reply {
    let what = lines::tally(steps.iter().map(|step| ((&**step).into(), Outcome::Planned)));
    let what = what + &plan::consequences(steps);
    let question = format!("{what} on {}. Go on?", lines::whereabouts(run, steps));
    if steps.len() > 1 {
        terminal::inform("answer `e` to pick steps in your editor");
    }
    loop {
        match &*terminal::ask(&question).await {
            answer if terminal::is_yes(answer) => return Reply::Yes { except: HashSet::new() },
            "e" | "edit" => match edit(steps).await {
                Ok(Some(reply)) => return reply,
                Ok(None) => terminal::inform("the file was not saved, so nothing is approved yet"),
                Err(error) => {
                    terminal::complain(&Failure::from(error));
                    return Reply::No;
                }
            },
            _ => return Reply::No,
        }
    }
}

async fn edit(steps: &[Arc<Guarded>]) -> Result<Option<Reply>> {
    let lines = plan::to_edit(steps);
    let edited = terminal::wait_for_user(move || editor::strike_from(&lines)).await;
    Ok(edited.context("the editor was lost")??.map(|remains| {
        let except: HashSet<_> = (0..steps.len()).filter(|at| !remains[*at]).collect();
        if except.len() == steps.len() { Reply::No } else { Reply::Yes { except } }
    }))
}
