//! The server's `Warning` headers.

use e2e::{Fault, Request, Response, When};

use crate::client::scene::Scene;

fn warning(text: &'static str) -> Fault {
    Fault::edit_response(move |_: &Request, response: &mut Response| {
        *response = response.clone().header("warning", &format!("299 - \"{text}\""));
    })
}

#[test]
fn those_on_writes_are_shown_once_and_those_on_reads_never() {
    let scene = Scene::new(3);
    scene.proxy.on(When::write(), warning("billing \\\"owns\\\" this\u{202e}"));
    scene.proxy.on(When::any().verb("list"), warning("this type is deprecated"));
    let run = scene.proxy.cli().run(format!("expired -n {} --yes", scene.namespace)).succeeds();
    let shown = run.stderr.matches(r#"warning: the server says: billing "owns" this\u{202e}"#);
    assert_eq!(shown.count(), 1, "{run}");
    run.never_says("deprecated");
    assert_eq!(scene.left(), 0);
}
