//! Says the same thing about many objects or types in one line.

use std::collections::{HashMap, HashSet};

use crate::engine::Remark;
use crate::support::failure::Failure;

/// Up to this many alike are shown one by one.
const MOST_APART: usize = 2;
const MOST_NAMED: usize = 5;

/// Folds the remarks that differ only in their subjects, and in what they quote or repeat of those.
pub fn fold<'a>(remarks: impl IntoIterator<Item = &'a Remark>) -> Vec<Failure> {
    let (mut groups, mut by_cause) = (Vec::<Vec<_>>::new(), HashMap::new());
    for remark in remarks {
        let subject = (remark.prefix() + &remark.subject).trim_end().to_owned();
        let cause = bare_cause(&subject, &remark.failure.message);
        let group = *by_cause.entry(cause).or_insert(groups.len());
        groups.resize(groups.len().max(group + 1), Vec::new());
        groups[group].push((subject, remark));
    }
    let line = |remark: &Remark, count: &str| Failure {
        message: format!("{remark}{count}"),
        ..remark.failure.clone()
    };
    let mut lines = Vec::new();
    for mut group in groups {
        if group.len() <= MOST_APART {
            lines.extend(group.iter().map(|(_, remark)| line(remark, "")));
            continue;
        }
        // They arrive in any order.
        group.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
        let subjects: Vec<_> = group.iter().map(|(subject, _)| subject.as_str()).collect();
        lines.push(line(group[0].1, &format!(" [{}]", count(&subjects))));
    }
    lines
}

fn bare_cause<'a>(subject: &str, message: &'a str) -> Vec<&'a str> {
    let words = message.split(' ');
    let quoted = words.clone().filter_map(|word| word.strip_prefix('"')?.split('"').next());
    let of_subject = subject.split(' ').filter_map(|word| word.rsplit('/').next()).map(stem);
    let names: HashSet<_> = of_subject.chain(quoted).chain([""]).collect();
    let is_name = |word: &str| word.starts_with('"') || names.contains(stem(word));
    words.filter(|word| subject.is_empty() || !is_name(word)).collect()
}

/// `jobs`, of `"jobs"` and of `jobs.batch:`.
fn stem(word: &str) -> &str {
    let mut parts = word.split(|c: char| !c.is_alphanumeric() && c != '-');
    parts.find(|part| !part.is_empty()).unwrap_or_default()
}

/// `27 times: v1/pods, v1/events and 25 more`, by the words that the subjects do not all have.
fn count(subjects: &[&str]) -> String {
    let is_own = |word: &&str| subjects.iter().any(|it| words(it).all(|other| other != *word));
    let name = |subject: &&str| words(subject).filter(is_own).collect::<Vec<_>>().join(" ");
    let mut names: Vec<_> = subjects.iter().take(MOST_NAMED).map(name).collect();
    names.retain(|name| !name.is_empty());
    match (subjects.len(), names.len()) {
        (all, 0) => format!("{all} times"),
        (all, named) if all == named => format!("{all} times: {}", names.join(", ")),
        (all, named) => format!("{all} times: {} and {} more", names.join(", "), all - named),
    }
}

/// Without the brackets of a label such as `[finished on staging]`.
fn words(subject: &str) -> impl Iterator<Item = &str> {
    subject.split(' ').map(|word| word.trim_matches(['[', ']']))
}

#[cfg(test)]
mod tests {
    fn fold(messages: &[String]) -> Vec<String> {
        use crate::engine::{Level, Remark};
        let remarks: Vec<_> =
            messages.iter().map(|it| Remark::of_policy(Level::Error, it)).collect();
        super::fold(&remarks).into_iter().map(|line| line.message).collect()
    }

    #[test]
    fn types_that_fail_alike_are_one_line() {
        let refusal = |part: &str, of: &str| {
            let (plural, group) = of.split_once('.').unwrap_or((of, ""));
            let why = format!(r#"cannot list resource "{plural}" in API group "{group}" (403)"#);
            format!(r#"{part}: cannot list {of}: {of} is forbidden: User "a:b" {why}"#)
        };
        let messages = [
            refusal("resource.k8s.io/v1/slices", "slices.resource.k8s.io"),
            "a.io/v1/widgets: cannot list widgets.a.io: no answer".to_owned(),
            refusal("autoscalers", "horizontalpodautoscalers.autoscaling"),
            refusal("v1/pods", "pods"),
        ];
        let count = "3 times: v1/pods, autoscalers, resource.k8s.io/v1/slices";
        assert_eq!(fold(&messages), [format!("{} [{count}]", messages[3]), messages[1].clone()]);
    }

    #[test]
    fn many_objects_are_counted_and_the_first_are_named() {
        let messages: Vec<_> =
            (0..2000).rev().map(|n| format!("pod p{n} failed: the hook denies p{n}")).collect();
        let expected =
            "pod p0 failed: the hook denies p0 [2000 times: p0, p1, p2, p3, p4 and 1995 more]";
        assert_eq!(fold(&messages), [expected]);
    }

    #[test]
    fn policies_and_contexts_are_named_without_their_brackets() {
        let messages = ["[a on x]", "[b on x]", "[b on y]"].map(|it| format!("{it} fails: 403"));
        assert_eq!(fold(&messages), ["[a on x] fails: 403 [3 times: a x, b x, b y]"]);
    }

    #[test]
    fn what_differs_or_is_rare_stays_as_it_is() {
        let messages =
            ["a: x", "b: x", "c: y", r#"no "1""#, r#"no "2""#, r#"no "3""#].map(String::from);
        assert_eq!(fold(&messages), messages);
    }
}
