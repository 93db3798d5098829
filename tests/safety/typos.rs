//! Slips of the hand, which must neither widen a deletion nor pass in silence.

use crate::safety::scene::*;

#[test]
fn a_slip_that_would_delete_more_is_refused() {
    let scene = Scene::config_maps(2);
    let (namespace, name) = (&scene.name, scene.names()[0]);
    let slips = [
        (format!("expired cm {name} -n {namespace}"), "--include"),
        (format!("expired cm secrets {name} -n {namespace}"), "is not a type"),
        (format!("expired cm -n {namespace},other"), "one namespace"),
        ("expired cm -n 'scene-*'".to_owned(), "one namespace"),
        (format!("where 'cm/*' -n {namespace} --exclude cm/a cm/{name}"), "belong to `--exclude`"),
        (format!("expired cm -n {namespace} --exclude-namespace=a,b jobs"), "commas"),
        (format!("expired cm -n {namespace} --exclude-namespace 'a b'"), "commas"),
        ("undo last".to_owned(), "restore"),
    ];
    for (command, hint) in slips {
        scene.assert_no_writes(&scene.cli.run(format!("{command} --yes")).exits(2).says(hint));
    }
    let run = scene.cli.run(format!("expired cm,{name} -n {namespace} --dry-run -o json"));
    run.says("no type").has_steps("planned", scene.names());
    for clear in ["expired --exclude cm/a cm", "where cm --exclude cm/a true"] {
        scene.cli.run(format!("{clear} -n {namespace} --dry-run")).succeeds();
    }
}

#[test]
fn a_name_that_matches_nothing_gets_a_warning() {
    let scene = Scene::config_maps(1);
    for flags in ["--exclude cm/sparde", "--exclude-namespace prdo-*"] {
        scene
            .run(&format!("--dry-run {flags}"))
            .succeeds()
            .says(&format!("`{flags}` matches nothing"));
    }
    let matching = "--dry-run --exclude cm/spar* --exclude-namespace kube-*";
    scene.run(matching).succeeds().never_says("matches nothing");
    scene.cli.run("expired cm -n shpo --yes").succeeds().says("there is no namespace `shpo`");
}
