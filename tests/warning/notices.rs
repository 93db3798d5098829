//! `--notice`.

use e2e::objects::*;
use e2e::*;

use crate::warning::scene::*;

const WEEK: i64 = 7 * 86_400;

#[test]
fn the_first_run_only_marks_and_later_ones_leave_the_date_alone() {
    let scene = Scene::new();
    let (old, fresh) = (scene.expired("old"), scene.fresh("fresh"));
    scene.run("--notice 7d --dry-run").succeeds().stdout_has("notify").says("1 to notify");
    assert_eq!(scene.date_on(&old), None);

    let soonest = time(WEEK);
    let run = scene.run("--notice 7d --yes --max-deletes 0 -o json").succeeds();
    let date = scene.date_on(&old).unwrap();
    assert!(soonest <= date && date <= time(WEEK + 2), "{date}");
    assert_eq!(run.step("old")["notice"], json!({"policy": "expired", "deleteAfter": date}));
    assert_eq!(scene.date_on(&fresh), None);

    let marked = scene.cluster.get(&old);
    scene.run("--notice 1s --yes").succeeds().stdout_has(&format!("it has notice until {date}"));
    assert_eq!(scene.cluster.get(&old), marked);
}

#[test]
fn after_the_date_only_what_still_qualifies_goes_and_it_comes_back_to_a_new_notice() {
    let scene = Scene::new();
    let [due, saved, kept, excluded, put_off] =
        ["due", "saved", "kept", "excluded", "put-off"].map(|name| scene.expired(name));
    scene.run("--notice 1s --yes").succeeds().says("5 notified");
    scene.wait_out_the_notice_of(&due);
    scene.label(&saved, json!({TTL: null}));
    scene.label(&kept, json!({"kubectl-cleanup/keep": "true"}));
    scene.annotate(&put_off, json!({DELETE_AFTER: time(WEEK)}));

    scene.run("--notice 1s --yes --exclude cm/excluded").succeeds().says("1 deleted, 3 reprieved");
    assert!(!scene.cluster.exists(&due) && scene.cluster.is_alive(&put_off));
    for spared in [&saved, &kept, &excluded] {
        assert_eq!(scene.annotations(spared), Value::Null);
    }

    scene.cli.run("restore last --yes").succeeds();
    assert_eq!([&due, &excluded].map(|it| scene.date_on(it)), [None, None]);
    scene.run("--notice 1s --yes").succeeds().says("2 notified");
    assert!(scene.cluster.is_alive(&due));
}

#[test]
fn a_mark_that_is_copied_written_by_hand_or_another_policys_is_no_notice() {
    let scene = Scene::new();
    let original = scene.expired("original");
    scene.run("--notice 1s --yes").succeeds();
    let (copy, by_hand) = (scene.expired("copy"), scene.expired("by-hand"));
    scene.annotate(&copy, scene.annotations(&original));
    scene.annotate(&by_hand, json!({DELETE_AFTER: "2020-01-01T00:00:00Z"}));
    scene.wait_out_the_notice_of(&original);

    let unused =
        format!("unused configmaps -n {} --older-than 0s --settle 0s --notice 1s --yes", scene.ns);
    scene.label(&original, json!({TTL: null}));
    scene.cli.run(format!("{unused} --include cm/original")).succeeds().says("1 notified");
    scene.run("--notice 1s --yes").succeeds().says("2 notified, 1 reprieved");
    assert!([&original, &copy, &by_hand].iter().all(|it| scene.cluster.is_alive(*it)));

    scene.wait_out_the_notice_of(&original);
    scene.cli.run(format!("{unused} --include cm/original")).succeeds().says("1 deleted");
}

#[test]
fn our_mark_is_not_a_reference() {
    let scene = Scene::new();
    let namesake = scene.fresh("unused");
    scene.fresh("other");
    let command =
        format!("unused configmaps -n {} --older-than 0s --settle 0s --notice 1s --yes", scene.ns);
    scene.cli.run(&command).succeeds().says("2 notified");
    scene.wait_out_the_notice_of(&namesake);
    scene.cli.run(&command).succeeds().says("2 deleted");
}

#[test]
fn a_run_that_cannot_judge_or_looks_elsewhere_takes_no_mark_off() {
    let scene = Scene::new();
    let map = scene.expired("old");
    scene.run("--notice 7d --yes").succeeds();
    let marked = scene.cluster.get(&map);
    for unreadable in ["namespaces", "pods"] {
        let proxy = Proxy::start(scene.cluster);
        proxy.on(When::list(unreadable), Fault::status(500));
        proxy.cli().run(scene.command("--notice 7d --yes")).exits(1);
    }
    scene.run("--notice 7d --yes -l team=other").succeeds();
    assert_eq!(scene.cluster.get(&map), marked);
}

#[test]
fn an_object_that_leaves_a_rules_selector_loses_its_mark() {
    let scene = Scene::new();
    let map = scene.fresh("preview");
    scene.label(&map, json!({"env": "preview"}));
    let rule = "{rule: previews, summary: x, delete: configmaps, selector: env=preview, \
        when: 'true', reason: x}";
    scene.cli.write("rule.yaml", rule);
    let command = format!("./rule.yaml -n {} --older-than 0s --notice 7d --yes", scene.ns);
    scene.cli.run(&command).succeeds().says("1 notified");
    scene.label(&map, json!({"env": "prod"}));
    scene.cli.run(&command).succeeds().says("1 reprieved");
    assert_eq!(scene.date_on(&map), None);
}

#[test]
fn a_saved_plan_gives_its_notice_from_when_it_is_applied() {
    let scene = Scene::new();
    let map = scene.expired("old");
    let plan = scene.run("--notice 1s --dry-run -o json").succeeds();
    let planned = plan.step("old")["notice"]["deleteAfter"].as_str().unwrap().to_owned();
    scene.cli.write("plan.json", plan.stdout);
    eventually("the planned date has passed", || time(0) >= planned);
    scene.cli.run("apply plan.json --yes").succeeds().says("1 notified");
    assert!(scene.date_on(&map).unwrap() > planned);

    scene.wait_out_the_notice_of(&map);
    scene.cli.run("apply plan.json --yes").exits(3);
    assert!(scene.cluster.is_alive(&map));
}

#[test]
fn marking_a_secret_puts_none_of_it_on_disk() {
    let scene = Scene::new();
    let metadata = json!({"name": "s", "namespace": scene.ns, "labels": {TTL: "0s"}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"k": "aGlkZGVu"}});
    let secret = scene.cluster.create(&merged(secret, json!({"metadata": metadata})));
    scene.cli.run(format!("expired secrets -n {} --notice 7d --yes", scene.ns)).succeeds();
    assert!(scene.date_on(&secret).is_some());
    assert!(!scene.journals().contains("aGlkZGVu"));
}

#[test]
fn a_watch_marks_unmarks_and_deletes_when_the_time_comes() {
    let scene = Scene::new();
    let mut watch = scene.cli.spawn(scene.command("--notice 4s --watch --yes"));
    watch.wait_for_stderr("watching");
    let (doomed, saved) = (scene.expired("doomed"), scene.expired("saved"));
    let date = eventually_some("it has notice", || scene.date_on(&doomed));
    eventually_some("it has notice", || scene.date_on(&saved));
    scene.label(&saved, json!({TTL: null}));
    eventually("its mark is off", || scene.date_on(&saved).is_none());
    scene.cluster.wait_until_gone(&doomed);
    assert!(time(0) >= date);
    watch.wait_for_stdout("deleted");
    let log = watch.stop(Signal::TERM).succeeds().stdout;
    assert_eq!(log.lines().count(), 4, "{log}");
    assert!(scene.cluster.is_alive(&saved));
}

#[test]
fn a_notice_that_is_taken_back_and_given_again_is_no_fight() {
    let scene = Scene::new();
    let mut watch = scene.cli.spawn(scene.command("--notice 7d --watch --yes"));
    watch.wait_for_stderr("watching");
    let map = scene.expired("undecided");
    for _ in 0..3 {
        eventually_some("it has notice", || scene.date_on(&map));
        scene.label(&map, json!({"kubectl-cleanup/keep": "true"}));
        eventually("its mark is off", || scene.date_on(&map).is_none());
        scene.label(&map, json!({"kubectl-cleanup/keep": null}));
    }
    watch.stop(Signal::TERM).succeeds().never_says("keeps recreating");
}

#[test]
fn two_policies_of_one_file_each_give_their_own() {
    let scene = Scene::new();
    let map = scene.expired("old");
    let file = format!(
        "defaults: {{namespace: {}, older-than: 0s, settle: 0s}}\npolicies:\n\
         - {{policy: unused, kinds: [configmaps], notice: 7d}}\n\
         - {{policy: expired, types: [configmaps], notice: 1d, max-deletes: 100%}}\n",
        scene.ns
    );
    scene.cli.write("cleanup.yaml", file);
    scene.cli.run("run cleanup.yaml --yes").succeeds().says("2 notified");
    let date = scene.date_on(&map).unwrap();
    assert!(time(3600) < date && date < time(2 * 86_400), "{date}");
    scene.cli.run("run cleanup.yaml --yes").succeeds().says("nothing to do");
}

#[test]
fn two_entries_of_one_policy_leave_each_others_alone() {
    let scene = Scene::new();
    let map = scene.expired("old");
    let file = format!(
        "defaults: {{namespace: {}, types: [configmaps]}}\npolicies:\n\
         - {{policy: expired, notice: 7d}}\n\
         - {{policy: expired, notice: 1d, older-than: 30d}}\n",
        scene.ns
    );
    scene.cli.write("cleanup.yaml", file);
    scene.cli.run("run cleanup.yaml --yes").succeeds().says("1 notified");
    scene.cli.run("run cleanup.yaml --yes").succeeds().says("nothing to do");
    assert!(scene.date_on(&map).unwrap() > time(6 * 86_400));
}
