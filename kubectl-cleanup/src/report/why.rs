//! The answer of `why`: a tree on a terminal, and a graph in Markdown.

use anyhow::Result;
use console::{Term, style};
use jiff::Timestamp;

use super::screen::{Screen, wrapped};
use super::terminal::{self, safe, some_of};
use super::{Format, markdown, tree};
use crate::record::{ObjectRecord, UserRecord};
use crate::support::duration;
use crate::why::{Deletion, Explanation, HoldRecord, VerdictKind};

/// In one section of the tree, and of the graph.
const MOST_LINES: usize = 8;
const MOST_NODES: usize = 40;

/// A heading, and lines with their depths.
type Section = (&'static str, Vec<(usize, String)>);

pub fn print(all: &Explanation, format: Format, whole_tree: bool) -> Result<()> {
    let most = if whole_tree { usize::MAX } else { MOST_LINES };
    match format {
        Format::Json | Format::Yaml => format.print(all),
        Format::Table => terminal::print(&as_tree(all, most)),
        Format::Markdown => terminal::print(&as_markdown(all, most)),
        Format::Name => {
            let users = all.needed_by.iter().chain(&all.named_by);
            terminal::print(&String::from_iter(
                users.map(|it| format!("{}\n", safe(&it.object.short_name()))),
            ))
        }
    }
}

fn title(all: &Explanation) -> String {
    let age = all.created.map(|it| duration::rough(duration::between(it, Timestamp::now())));
    let state = match (&all.deleted_by, age) {
        (Some(_), _) => " is gone".to_owned(),
        _ if all.terminating => " is being deleted".to_owned(),
        (_, Some(age)) => format!(", {age} old"),
        _ => String::new(),
    };
    all.object.seen_from(None) + &state
}

fn as_tree(all: &Explanation, most: usize) -> String {
    let mut lines = Vec::new();
    for (heading, body) in sections(all, most) {
        match &body[..] {
            [(_, only)] => lines.push((0, format!("{heading}: {only}"))),
            _ => {
                lines.push((0, heading.to_owned()));
                lines.extend(body.into_iter().map(|(depth, line)| (depth + 1, line)));
            }
        }
    }
    let (depths, texts): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
    let columns = Screen::columns_of(&Term::stdout());
    let lines = tree::branches(&depths).into_iter().zip(texts).map(|(branch, text)| {
        let margin = branch.replace("├─", "│ ").replace("└─", "  ") + "  ";
        wrapped(&safe(&text), columns, &branch, &margin)
    });
    format!("{}\n{}", style(safe(&title(all))).bold(), String::from_iter(lines))
}

fn as_markdown(all: &Explanation, most: usize) -> String {
    let lists = sections(all, most).into_iter().map(|(heading, body)| {
        let items = body
            .iter()
            .map(|(depth, line)| format!("{}- {}\n", "  ".repeat(depth + 1), markdown::code(line)));
        format!("- {heading}\n{}", String::from_iter(items))
    });
    markdown::blocks([
        format!("### {}\n", markdown::code(&title(all))),
        graph(all),
        lists.collect(),
    ])
}

fn sections(all: &Explanation, most: usize) -> Vec<Section> {
    let here = all.object.namespace.as_deref();
    let flat = |lines: Vec<String>| Vec::from_iter(lines.into_iter().map(|line| (0, line)));
    let users = |users: &[UserRecord]| {
        flat(
            users
                .iter()
                .map(|it| format!("{} ({})", it.object.seen_from(here), it.field))
                .collect(),
        )
    };
    if let Some(deletion) = &all.deleted_by {
        return deleted(&all.object, deletion)
            .map(|(heading, line)| (heading, vec![(0, line)]))
            .into();
    }
    let taken = tree::in_reading_order(&all.object.uid, &all.takes).into_iter();
    let mut needed_by = users(&all.needed_by);
    if needed_by.is_empty() && all.named_by.is_empty() {
        needed_by.push((0, "nothing that could be found".to_owned()));
    }
    let destroyed = all.destroys.iter().map(|it| format!("volume {} ({})", it.name, it.storage));
    let notices = all.notices.iter().map(|it| format!("{}, until {}", it.policy, it.delete_after));
    let unread = (!all.unread.is_empty()).then(|| some_of(all.unread.iter().cloned(), most, ", "));
    let sections = [
        ("protected", flat(all.protection.iter().cloned().collect())),
        (
            "owned by",
            flat(all.owners.iter().map(|it| format!("{} {}", it.kind, it.name)).collect()),
        ),
        ("managed by", flat(all.managers.clone())),
        ("needed by", needed_by),
        ("named by (a match by name only)", users(&all.named_by)),
        ("would take", taken.map(|(depth, it)| (depth, it.object.seen_from(here))).collect()),
        ("would destroy the data of", flat(destroyed.collect())),
        ("a delete also", flat(all.effects.iter().map(|it| it.message.clone()).collect())),
        (
            if all.terminating { "held by" } else { "its delete would wait for" },
            flat(all.held_by.iter().map(|it| hold(it, here)).collect()),
        ),
        ("under notice by", flat(notices.collect())),
        ("expires by", flat(all.expiry.iter().cloned().collect())),
        ("policies", flat(verdicts(all))),
        ("could not read", flat(unread.into_iter().collect())),
    ];
    let shown = sections.into_iter().filter(|(_, body)| !body.is_empty());
    let shortened = shown.map(|(heading, mut body)| {
        let unshown = body.split_off(body.len().min(most)).len();
        body.extend((unshown > 0).then(|| (0, format!("and {unshown} more (`--tree` shows all)"))));
        (heading, body)
    });
    shortened.collect()
}

fn deleted(object: &ObjectRecord, deletion: &Deletion) -> [(&'static str, String); 3] {
    let Deletion { run, time, user, policy, reason, taken_with } = deletion;
    let along = taken_with.iter().map(|it| format!("it went with {}: ", it.short_name()));
    [
        ("deleted by", format!("run {run} of {policy}, begun by {user} at {time:.0}")),
        ("reason", String::from_iter(along) + reason),
        ("to undo", format!("kubectl cleanup restore {run} {}", object.short_name())),
    ]
}

fn hold(HoldRecord { finalizer, is_built_in, objects }: &HoldRecord, here: Option<&str>) -> String {
    let named = some_of(objects.iter().map(|it| it.seen_from(here)), 3, ", ");
    match finalizer {
        None => named,
        Some(it) if *is_built_in => format!("the finalizer {it}, which Kubernetes takes off"),
        Some(it) if objects.is_empty() => {
            format!("the finalizer {it}, which no workload here was found to take off")
        }
        Some(it) => format!("the finalizer {it}, which {named} may take off"),
    }
}

fn verdicts(all: &Explanation) -> Vec<String> {
    let (mut lines, mut silent) = (Vec::new(), Vec::new());
    for it in &all.verdicts {
        let verb = match it.verdict {
            VerdictKind::Delete => "would delete it",
            VerdictKind::Keep => "keeps it",
            VerdictKind::Finding => "reports it",
            VerdictKind::Unknown => "cannot tell",
            VerdictKind::NotSelected | VerdictKind::NotApplicable => {
                silent.push(&*it.policy);
                continue;
            }
        };
        lines.push(format!("{} {verb}: {}", it.policy, it.reason));
    }
    lines.extend((!silent.is_empty()).then(|| format!("not selected by {}", silent.join(", "))));
    lines
}

fn graph(all: &Explanation) -> String {
    let here = all.object.namespace.as_deref();
    let (mut lines, mut uids) = (vec!["flowchart LR".to_owned()], Vec::<String>::new());
    let mut node = |uid: &str, name: String| match uids.iter().position(|it| it == uid) {
        Some(at) => format!("n{at}"),
        None => {
            uids.push(uid.to_owned());
            format!("n{}[\"{}\"]", uids.len() - 1, label(&name))
        }
    };
    lines.push(format!("  {}", node(&all.object.uid, all.object.short_name())));
    for owner in all.owners.iter().take(MOST_NODES) {
        let name = format!("{} {}", owner.kind, owner.name);
        lines.push(format!("  {} -->|owns| n0", node(&owner.uid, name)));
    }
    for (users, arrow) in [(&all.needed_by, "-->|needs|"), (&all.named_by, "-.->|names|")] {
        for UserRecord { object, .. } in users.iter().take(MOST_NODES) {
            lines.push(format!("  {} {arrow} n0", node(&object.uid, object.seen_from(here))));
        }
    }
    for taken in all.takes.iter().take(MOST_NODES) {
        let taker = node(&taken.taken_by, String::new());
        let taken = node(&taken.object.uid, taken.object.seen_from(here));
        lines.push(format!("  {taker} ==>|takes| {taken}"));
    }
    format!("```mermaid\n{}\n```\n", lines.join("\n"))
}

/// Mermaid reads markup even inside quotes, but not in its codes for characters.
fn label(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " ./-".contains(c);
    text.chars().map(|c| if is_plain(c) { c.into() } else { format!("#{};", c as u32) }).collect()
}
