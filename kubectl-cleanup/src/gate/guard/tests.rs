use serde_json::{Value, json};

use super::*;
use crate::gate::fixtures::*;
use crate::model::{Action, Globs, NameFilter, Objects, parse_selector};

fn passes(guard: &Guard, step: Step) -> bool {
    !judge(guard, vec![step], &Surroundings::default()).passed.is_empty()
}

#[test]
fn marks_and_system_namespaces_protect() {
    let argo = "argocd.argoproj.io/sync-options";
    let cases = [
        ("pods/web/a", json!({}), true),
        ("pods/web/a", json!({"kubectl-cleanup/keep": ""}), false),
        ("pods/web/a", json!({"kubectl-cleanup/keep": "no"}), false),
        ("pods/web/a", json!({"kubectl-cleanup/keep": "false"}), true),
        ("pods/web/a", json!({"helm.sh/resource-policy": " Keep"}), false),
        ("pods/web/a", json!({"kor/used": "true"}), false),
        ("pods/web/a", json!({"kor/used": "false"}), true),
        ("pods/web/a", json!({"kustomize.toolkit.fluxcd.io/prune": "disabled"}), false),
        ("pods/web/a", json!({argo: "Replace=true, Delete=false"}), false),
        ("pods/web/a", json!({argo: "Prune=confirm"}), false),
        ("pods/web/a", json!({argo: "PruneLast=false"}), true),
        ("pods/kube-system/a", json!({}), false),
        ("pods/default/a", json!({}), true),
    ];
    for (path, labels, expected) in cases {
        assert_eq!(
            passes(&guard(Filters::default()), delete(path, labels.clone())),
            expected,
            "{path} {labels}"
        );
    }
}

#[test]
fn filters_hold_back_deletes() {
    let glob = |text: &str| Globs::new(globset::Glob::new(text)).unwrap();
    let objects = |resource: &str| Objects::from([(resource.into(), glob("a*"))]);
    let by = |names: NameFilter| Filters { names: Arc::new(names), ..Filters::default() };
    let excluding =
        |resource| by(NameFilter { excluded: objects(resource), ..NameFilter::default() });
    let including =
        |resource| by(NameFilter { included: Some(objects(resource)), ..NameFilter::default() });
    let within =
        |text| by(NameFilter { included_namespaces: Some(glob(text)), ..NameFilter::default() });
    let none = Filters::default;
    let cases = [
        (Filters { namespace: Some("web".into()), ..none() }, "pods/web/a", true),
        (Filters { namespace: Some("web".into()), ..none() }, "pods/other/a", false),
        (Filters { namespace: Some("web".into()), ..none() }, "nodes/web", false),
        (Filters { selector: parse_selector("app").unwrap(), ..none() }, "pods/web/a", false),
        (Filters { namespace: Some("a".into()), cluster_scoped: true, ..none() }, "nodes/b", true),
        (excluding("pods"), "pods/web/ab", false),
        (excluding("secrets"), "pods/web/ab", true),
        (including("pods"), "pods/web/ab", true),
        (including("pods"), "pods/web/b", false),
        (including("secrets"), "pods/web/ab", false),
        (within("w*"), "pods/web/a", true),
        (within("x*"), "pods/web/a", false),
        (within("*"), "nodes/web", false),
        (
            by(NameFilter { excluded_namespaces: glob("w*"), ..NameFilter::default() }),
            "pods/web/a",
            false,
        ),
        (Filters { older_than: Duration::from_secs(3600), ..none() }, "pods/web/a", true),
        (Filters { older_than: Duration::from_secs(3601), ..none() }, "pods/web/a", false),
    ];
    for (filters, path, expected) in cases {
        let guard = guard(filters);
        assert_eq!(passes(&guard, delete(path, json!({}))), expected, "{path} {guard:?}");
    }
}

#[test]
fn tied_steps_are_held_back_and_settle_together() {
    let chain = |labels: Value| {
        let (first, free) =
            (delete("pods/web/first", json!({})), delete("pods/web/free", json!({})));
        let marked = delete("pods/web/marked", labels);
        let last = Step {
            after: vec![first.id, marked.id],
            settle: Duration::from_secs(9),
            ..delete("pods/web/last", json!({}))
        };
        let verdict = judge(
            &guard(Filters::default()),
            vec![first, free, marked, last],
            &Surroundings::default(),
        );
        verdict
            .passed
            .iter()
            .map(|step| format!("{} {}", step.target.object.name, step.settle.as_secs()))
            .collect::<Vec<_>>()
    };
    assert_eq!(chain(json!({})), ["first 9", "free 0", "marked 9", "last 9"]);
    assert_eq!(chain(json!({"kubectl-cleanup/keep": "true"})), ["free 0"]);
}

#[test]
fn age_counts_from_the_later_of_creation_and_the_policys_time() {
    let guard = guard(Filters { older_than: Duration::from_mins(30), ..Filters::default() });
    let since = |time: &str| Step { since: time.parse().ok(), ..delete("pods/web/a", json!({})) };
    assert!(passes(&guard, since("2020-01-01T00:00:00Z")));
    assert!(!passes(&guard, since("2029-12-31T23:45:00Z")));
    let mut restored = since("2020-01-01T00:00:00Z");
    restored.target =
        edited(restored.target, |it| it.created = "2029-12-31T23:59:00Z".parse().ok());
    assert!(!passes(&guard, restored));
}

#[test]
fn a_patch_that_can_cause_a_deletion_is_filtered_like_one() {
    let guard = guard(Filters { selector: parse_selector("app").unwrap(), ..Filters::default() });
    let reclaim = |policy| json!({"spec": {"persistentVolumeReclaimPolicy": policy}});
    let cases = [
        ("pods/web/a", false, json!({"metadata": {"labels": {"a": "b"}}}), true),
        ("pods/web/a", false, json!({"metadata": {"ownerReferences": null}}), true),
        ("pods/web/a", false, json!({"metadata": {"ownerReferences": [{"uid": "x"}]}}), false),
        ("pods/web/a", false, json!({"metadata": {"finalizers": []}}), true),
        ("pods/web/a", true, json!({"metadata": {"finalizers": []}}), false),
        ("persistentvolumes/a", false, reclaim("Retain"), true),
        ("persistentvolumes/a", false, reclaim("Delete"), false),
        ("jobs.batch/web/a", false, json!({"spec": {"ttlSecondsAfterFinished": 0}}), false),
    ];
    for (path, terminating, patch, expected) in cases {
        let target = edited(target(path, json!({})), |it| it.terminating = terminating);
        let step = Step::new(target, Action::Patch(Box::<Value>::new(patch.clone())), "why".into());
        assert_eq!(passes(&guard, step), expected, "{path} {patch}");
    }
}
